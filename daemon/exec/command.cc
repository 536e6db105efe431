#include "exec/command.h"

#include "api/values.h"
#include "exec/process_terms.h"

namespace poold::exec {
namespace {

constexpr Duration kDefaultLinger = std::chrono::seconds(1);

keeper::Spawn request_for(const Assignment& assignment, keeper::ProcessId id) {
  const v1::Command& command = assignment.spec.command();
  keeper::Spawn request = spawn_request(assignment.pool, assignment.settings,
                                        {command.env().begin(), command.env().end()});
  id.copy_to(request.mutable_key());
  if (command.argv().empty()) {
    for (const char* word : {command.bash() ? "/bin/bash" : "/bin/sh", "-c", "--"}) {
      request.add_argv(word);
    }
    request.add_argv(command.shell());
  } else {
    *request.mutable_argv() = command.argv();
  }
  request.set_cwd(command.cwd().empty() ? assignment.pool.config.cwd() : command.cwd());
  request.set_input(command.input());
  request.set_timeout_ns(assignment.timeout().count());
  request.set_output_limit(assignment.output_limit());
  request.set_memory_limit(command.memory_limit());
  request.set_linger_ns(
      (command.has_linger() ? to_duration(command.linger()) : kDefaultLinger).count());
  if (command.has_umask()) request.set_umask(command.umask());
  return request;
}

v1::StartFailure start_failure_of(const keeper::Exit& exit) {
  switch (exit.failure()) {
    case keeper::FAILURE_PROGRAM_NOT_FOUND: return v1::START_FAILURE_PROGRAM_NOT_FOUND;
    case keeper::FAILURE_NOT_EXECUTABLE: return v1::START_FAILURE_NOT_EXECUTABLE;
    case keeper::FAILURE_SETUP: return v1::START_FAILURE_SETUP;
    default: return v1::START_FAILURE_UNSPECIFIED;
  }
}

Report report_of(const Assignment& assignment, const keeper::Exit& exit) {
  const bool succeeded =
      exit.failure() == keeper::FAILURE_NONE && exit.has_code() && exit.code() == 0;
  Report report = succeeded ? Report::success({}) : Report::failure(describe(exit));
  report.stop_cause = exit.stop_cause();
  stored::Attempt& attempt = report.attempt;
  attempt.set_leftovers_killed(exit.leftovers_killed());
  if (succeeded && exit.leftovers_killed()) attempt.set_reason(describe(exit));
  if (exit.has_code()) attempt.set_exit_code(exit.code());
  if (exit.has_signal()) attempt.set_signal(exit.signal());
  attempt.set_start_failure(start_failure_of(exit));
  attempt.set_run_time(exit.run_time_ns());
  attempt.set_cpu_time(exit.cpu_time_ns());
  attempt.set_peak_memory(exit.peak_memory());
  note_output(assignment, exit.output_size(), exit.small_log(), attempt);
  return report;
}

}  // namespace

Report CommandExecutor::run(const Assignment& assignment) {
  const keeper::ProcessId id{assignment.task, assignment.attempt};
  std::optional<KeeperLink::Child> child = keeper_.reattach(id);
  if (!child) child = keeper_.spawn(request_for(assignment, id));
  const Interruption& interruption = assignment.interruption;
  const std::stop_callback on_stop(interruption.token(),
                                   [&] { keeper_.stop(id, interruption.cause()); });
  Report report = report_of(assignment, child->exit.get());
  report.custody = std::move(child->custody);
  return report;
}

}  // namespace poold::exec
