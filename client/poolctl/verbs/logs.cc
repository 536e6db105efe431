#include "api/values.h"
#include "common/units.h"
#include "poolctl/arguments.h"
#include "poolctl/filter.h"
#include "poolctl/format.h"
#include "poolctl/listing.h"
#include "poolctl/print.h"
#include "poolctl/streams.h"
#include "poolctl/task_output.h"
#include "poolctl/verbs.h"

namespace poold::ctl {
namespace {

struct LogsOptions {
  std::vector<std::uint64_t> ids;
  bool all = false;
  Listing listing;
  v1::ReadOutputRequest request;
};

void print_output(Session& session, v1::ReadOutputRequest request, std::uint64_t id,
                  const std::function<void()>& before) {
  request.set_id(id);
  const std::optional<v1::TaskResult> end = relay_output(session, request, before).result;
  // Output that was cut short looks like any other.
  if (request.follow() && end &&
      (end->state() == v1::TASK_STATE_INTERRUPTED || end->state() == v1::TASK_STATE_CANCELLED ||
       end->state() == v1::TASK_STATE_TIMED_OUT)) {
    warn("task {} {}", end->id(), describe_end(end->state(), end->reason()));
  }
}

void print_heading(Session& session, const v1::Task& task, bool is_first) {
  constexpr std::size_t kWidestWork = 100;
  if (session.json) return print_json(task);
  const std::string state =
      is_final(task.state()) ? describe_end(task.state(), task.reason()) : word_for(task.state());
  const std::string heading =
      fmt::format("task {}: {}; {}", task.id(),
                  shortened(describe_named_work(task.spec()), kWidestWork), state);
  write_output(fmt::format("{}==> {} <==\n", is_first ? "" : "\n", printable(heading)));
}

// It passes over those that have no such output, or none that the caller may read.
int print_matching(Session& session, const LogsOptions& options) {
  const v1::ReadOutputRequest& request = options.request;
  std::uint64_t printed = 0;
  std::uint64_t forbidden = 0;
  const auto searched = options.listing.for_each(session, [&](const v1::Task& task) {
    if (!request.follow() && task.attempt() < std::max(request.attempt(), 1U)) return;
    try {
      print_output(session, request, task.id(),
                   [&] { print_heading(session, task, printed++ == 0); });
    } catch (const client::Error& error) {
      const v1::ErrorReason reason = error.details().reason();
      if (reason != v1::ERROR_REASON_NOT_PERMITTED && reason != v1::ERROR_REASON_NOT_FOUND) throw;
      forbidden += reason == v1::ERROR_REASON_NOT_PERMITTED;
    }
  });
  if (searched) report_search(*searched);
  if (forbidden > 0)
    warn("left out: {} whose output you may not read", count_of(forbidden, "task"));
  if (printed > 0) return kSuccess;
  if (forbidden > 0) return kNotPermitted;
  warn("no task that matches has any output");
  return kSuccess;
}

int logs(Session& session, const LogsOptions& options) {
  const bool has_filter = options.all || options.listing.limit != UINT32_MAX ||
                          options.listing.request.filter().ByteSizeLong() > 0;
  if (options.ids.empty() != has_filter)
    throw std::invalid_argument("name the tasks either by their ids, or with --all or a filter");
  if (has_filter) return print_matching(session, options);
  for (const std::uint64_t& id : options.ids) {
    if (options.ids.size() > 1)
      print_heading(session, session.daemon().get(id), &id == options.ids.data());
    print_output(session, options.request, id, /*before=*/nullptr);
  }
  return kSuccess;
}

}  // namespace

void add_logs(Syntax& program) {
  Syntax verb = program.verb("logs", "Print tasks' output, and a handler's result",
                             "  poolctl logs 12 > out.txt\n  poolctl logs 12 -f --tail 20\n"
                             "  poolctl logs --state failed --since 1h --tail 5");
  auto& options = verb.hold<LogsOptions>();
  v1::ReadOutputRequest& request = options.request;
  verb.argument("ID", "The tasks", Syntax::Count::kAny,
                [&](const std::string& id) { options.ids.push_back(parse_id(id)); });
  verb.flag("-f,--follow", "Go on until the task has ended", [&] { request.set_follow(true); });
  verb.option("--tail", "N", "Start with the last N lines",
              [&](const std::string& text) { request.set_tail_lines(parse_count(text)); });
  verb.option("--attempt", "N", "Of this attempt (default: the latest)",
              [&](const std::string& text) { request.set_attempt(parse_count(text)); });
  verb.flag("--all", "Of every task", options.all);
  options.listing.declare(verb);
  verb.action([&](Session& session) { return logs(session, options); });
}

}  // namespace poold::ctl
