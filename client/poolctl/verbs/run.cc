#include <future>

#include "api/values.h"
#include "poolctl/exit.h"
#include "poolctl/files.h"
#include "poolctl/format.h"
#include "poolctl/print.h"
#include "poolctl/streams.h"
#include "poolctl/task_options.h"
#include "poolctl/task_output.h"
#include "poolctl/verbs.h"

namespace poold::ctl {
namespace {

// Long enough for a receipt that is on its way. After it, the task was still waiting for room.
constexpr auto kPatienceForId = std::chrono::seconds(1);

int status_of(const v1::TaskResult& result) {
  if (result.leftovers_killed()) warn("task {} had {}", result.id(), kLeftoversKilled);
  if (result.state() == v1::TASK_STATE_SUCCEEDED) return kSuccess;
  const bool has_failed = result.state() == v1::TASK_STATE_FAILED;
  if (has_failed && result.exit_code() != 0) return result.exit_code();
  warn("task {} {}", result.id(), describe_end(result.state(), result.reason()));
  if (result.state() == v1::TASK_STATE_TIMED_OUT) return kTimedOut;
  if (!has_failed || result.start_failure() == v1::START_FAILURE_SETUP) return kRunFailure;
  if (result.start_failure() == v1::START_FAILURE_PROGRAM_NOT_FOUND) return kProgramNotFound;
  if (result.start_failure() == v1::START_FAILURE_NOT_EXECUTABLE) return kNotExecutable;
  return result.has_signal() ? kSignalBase + result.signal() : kFailure;
}

void cancel(Session& session, std::uint64_t id) {
  v1::CancelTasksRequest request;
  request.add_ids(id);
  session.daemon().call(request);
}

// A broken pipe would have ended the command in a shell, so it cancels the task, as Ctrl-C does.
void handle_output_error(Session& session, std::uint64_t id, const OutputError& error) {
  warn("{}", error.what());
  if (error.code() != std::errc::broken_pipe) return warn("task {} was not cancelled", id);
  cancel(session, id);
  session.daemon().wait({id}, [](const v1::Task& task) {
    warn(
        "task {} {}", task.id(),
        task.reason().empty() ? word_for(task.state()) : describe_end(task.state(), task.reason()));
  });
}

void cancel_on_interrupt(Session& session, const std::shared_future<std::uint64_t>& id) {
  on_interrupt([&session, id](int count) {
    if (count > 1 || id.wait_for(kPatienceForId) != std::future_status::ready) leave(kRunFailure);
    try {
      cancel(session, id.get());
    } catch (const std::exception& error) {
      report(error);
      leave(kRunFailure);
    }
  });
}

int run(Session& session, const TaskOptions& options) {
  survive_broken_pipe();
  std::promise<std::uint64_t> accepted;
  cancel_on_interrupt(session, accepted.get_future().share());
  v1::ReadOutputRequest request;
  std::string warning;
  request.set_id(session.daemon().start(options.spec(session), options.waits_for_room(), &warning));
  accepted.set_value(request.id());
  if (!warning.empty()) warn("{}", warning);

  request.set_attempt(1);
  request.set_follow(true);
  try {
    const Relayed relayed = relay_output(session, request);
    const int status = status_of(relayed.result.value());
    const bool has_files = save_files(request.id(), relayed.result->files());
    return relayed.missed_output || !has_files ? kRunFailure : status;
  } catch (const OutputError& error) {
    handle_output_error(session, request.id(), error);
    return kRunFailure;
  }
}

}  // namespace

void add_run(Syntax& program) {
  Syntax verb =
      program.verb("run", "Run a task, show its output, and exit as it does; Ctrl-C cancels it",
                   "  poolctl run -- sha256sum big.iso\n"
                   "  poolctl run --timeout 10m --wait-for-room --shell 'make && make test'\n"
                   "  poolctl run --handler echo --payload hello");
  auto& options = verb.hold<TaskOptions>();
  options.declare(verb);
  options.declare_payload(verb);
  verb.action([&](Session& session) { return run(session, options); });
}

}  // namespace poold::ctl
