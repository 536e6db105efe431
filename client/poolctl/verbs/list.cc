#include "api/values.h"
#include "poolctl/filter.h"
#include "poolctl/format.h"
#include "poolctl/overview.h"
#include "poolctl/verbs.h"

namespace poold::ctl {
namespace {

constexpr std::size_t kWidestWorkOnTerminal = 100;
constexpr std::uint64_t kRowsPerFlush = 1000;
constexpr std::size_t kNodeColumn = 5;

struct ListOptions {
  v1::ListTasksRequest request;
  std::uint32_t limit = UINT32_MAX;
};

// How long it has run, or has still to wait.
std::string time_of(const v1::Task& task) {
  if (task.held()) return "held";
  const auto left = std::chrono::seconds(task.due_time().seconds()) -
                    std::chrono::floor<std::chrono::seconds>(Duration(wall_clock_now()));
  return left.count() > 0 ? "due in " + format_duration(left) : describe_run_time(task);
}

std::vector<std::string> row_for(const v1::Task& task, std::size_t widest_work) {
  const std::string exit = task.has_exit_code() ? std::to_string(task.exit_code())
                           : task.has_signal()  ? fmt::format("sig {}", task.signal())
                                                : "";
  return {std::to_string(task.id()),
          task.pool(),
          word_for(task.state()),
          exit,
          time_of(task),
          task.node(),
          shortened(describe_named_work(task.spec()), widest_work)};
}

int list(Session& session, ListOptions& options) {
  Table table;
  if (session.json || !has_fleet(session.daemon())) table.hide_column(kNodeColumn);
  table.add({"ID", "POOL", "STATE", "EXIT", "TIME", "NODE", "WORK"});
  const std::size_t widest_work = isatty(STDOUT_FILENO) != 0 ? kWidestWorkOnTerminal : SIZE_MAX;
  std::uint64_t printed = 0;
  const auto print = [&](const v1::Task& task) {
    session.json ? print_json(task) : table.add(row_for(task, widest_work));
    if (++printed % kRowsPerFlush == 0 && !session.json) table.flush();
  };

  std::vector<v1::Task> newest_first;
  std::uint32_t wanted = options.limit;
  options.request.set_page_size(wanted);
  if (wanted > 0) {
    session.daemon().list(options.request, [&](const v1::Task& task) {
      options.request.newest_first() ? newest_first.push_back(task) : print(task);
      return --wanted > 0;
    });
  }
  std::for_each(newest_first.rbegin(), newest_first.rend(), print);
  if (printed == 0) require_pool_of(session, options.request.filter());
  if (!session.json) table.flush();
  return kSuccess;
}

}  // namespace

void add_list(Syntax& program) {
  Syntax verb = program.verb("list", "List tasks in order of id",
                             "  poolctl list --last 20\n"
                             "  poolctl list --state failed,timed_out --label batch=photos");
  auto& options = verb.hold<ListOptions>();
  declare_filter(verb, *options.request.mutable_filter());
  verb.option("--limit", "N", "Only the first N",
              [&](const std::string& text) { options.limit = parse_count(text); });
  verb.option("--last", "N", "Only the last N", [&](const std::string& text) {
    options.limit = parse_count(text);
    options.request.set_newest_first(true);
  });
  verb.action([&](Session& session) { return list(session, options); });
}

}  // namespace poold::ctl
