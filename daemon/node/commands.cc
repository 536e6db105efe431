#include "node/commands.h"

#include "api/values.h"
#include "common/text.h"
#include "model/files.h"
#include "model/refusal.h"
#include "node/lease.h"

namespace poold::node {
namespace {

using model::StopCause;

static_assert(static_cast<int>(StopCause::kDaemonStop) == keeper::STOP_CAUSE_DAEMON_STOP &&
              static_cast<int>(StopCause::kTimeout) == keeper::STOP_CAUSE_TIMEOUT &&
              static_cast<int>(StopCause::kShutdownNow) == keeper::STOP_CAUSE_SHUTDOWN_NOW &&
              static_cast<int>(StopCause::kCancel) == keeper::STOP_CAUSE_CANCEL);

constexpr Duration kDefaultLinger = std::chrono::seconds(1);

void copy_files(const auto& from, auto& to) {
  for (const auto& file : from) {
    auto& copy = *to.Add();
    copy.set_path(file.path());
    copy.set_data(file.data());
    copy.set_executable(file.executable());
  }
}

keeper::Spawn request_for(const model::Assignment& assignment, const Account& account,
                          std::uint32_t slot, const keeper::Welcome& keeper) {
  v1::TaskSpec spec;
  assignment.spec->unpack(spec);
  v1::Command& command = *spec.mutable_command();
  const model::PoolProfile& pool = *assignment.pool;
  Variables variables(command.env().begin(), command.env().end());
  variables["POOLD_ATTEMPT"] = std::to_string(assignment.id.number);
  variables["POOLD_SLOT"] = std::to_string(slot);
  keeper::Spawn request = spawn_request(pool, account, assignment.grants, std::move(variables));
  process_of(assignment.id).copy_to(request.mutable_key());
  if (command.argv().empty()) {
    for (const char* word : {command.bash() ? "/bin/bash" : "/bin/sh", "-c", "--"}) {
      request.add_argv(word);
    }
    request.add_argv(command.shell());
  } else {
    request.mutable_argv()->Swap(command.mutable_argv());
  }
  if (model::carries_files(command)) {
    copy_files(command.put(), *request.mutable_put());
    request.mutable_get()->Swap(command.mutable_get());
    request.set_get_limit(pool.settings->limits.max_payload_bytes);
  } else {
    request.set_cwd(command.cwd().empty() ? pool.config.cwd() : command.cwd());
    if (request.cwd().empty() && assignment.spec->owner().uid) request.set_cwd(account.home);
  }
  request.set_input(std::move(*command.mutable_input()));
  request.set_timeout_ns(pool.timeout_for(*assignment.spec).count());
  request.set_output_limit(pool.output_limit_for(*assignment.spec));
  request.set_memory_limit(memory_limit_for(assignment.grants, keeper, command.memory_limit()));
  request.set_linger_ns(
      (command.has_linger() ? to_duration(command.linger()) : kDefaultLinger).count());
  if (command.has_umask()) request.set_umask(command.umask());
  request.set_leased(assignment.may_be_retried);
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

model::Outcome outcome_of(const model::Assignment& assignment, const keeper::Exit& exit) {
  const bool succeeded = has_succeeded(exit);
  auto outcome = succeeded ? model::Outcome::success() : model::Outcome::failure(describe(exit));
  outcome.leftovers_killed = exit.leftovers_killed();
  if (succeeded && exit.leftovers_killed()) outcome.reason = describe(exit);
  if (!exit.get_failure().empty()) {
    outcome.state = v1::TASK_STATE_FAILED;
    outcome.reason = as_message(fmt::format("{}; {}", describe(exit), exit.get_failure()));
  }
  if (exit.has_code()) outcome.exit_code = exit.code();
  if (exit.has_signal()) outcome.signal = exit.signal();
  outcome.start_failure = start_failure_of(exit);
  outcome.run_time = Duration(exit.run_time_ns());
  outcome.cpu_time = Duration(exit.cpu_time_ns());
  outcome.peak_memory = exit.peak_memory();
  if (exit.lease_ended()) note_end_of_lease(outcome);
  note_output(assignment, exit.output_size(), exit.small_log(), outcome);
  return outcome;
}

std::string result_of(const keeper::Exit& exit) {
  model::Files files;
  copy_files(exit.files(), files);
  return model::pack_files(std::move(files));
}

}  // namespace

void check_command(const v1::Command& command, const keeper::Welcome& keeper) {
  if (keeper.version() < keeper::kVersionWithFiles && model::carries_files(command)) {
    model::refuse(v1::ERROR_REASON_WRONG_STATE, "put and get need a newer keeper; {}",
                  keeper::kHowToRenewKeeper);
  }
  if (keeper.version() < keeper::kVersionWithLinger &&
      to_duration(command.linger()) > Duration::zero()) {
    model::refuse(v1::ERROR_REASON_WRONG_STATE, "linger needs a newer keeper; {}",
                  keeper::kHowToRenewKeeper);
  }
}

void Commands::start(const model::Assignment& assignment) {
  const model::AttemptId id = assignment.id;
  const bool is_held = keeper_.reattach(process_of(id), on_exit_of(id));
  commands_[id] = {assignment, is_held};
  devices_.claim(process_of(id), assignment.grants, [this, id] { find_account(id); });
}

void Commands::find_account(model::AttemptId id) {
  const Command& command = commands_.at(id);
  if (command.is_spawned) return;
  const model::Owner& owner = command.assignment.spec->owner();
  if (owner.uid) {
    const std::string why = why_no_local_users(keeper_.welcome());
    if (!why.empty()) return decline_or_fail(id, why);
  }
  accounts_.find(owner.uid ? owner.name : command.assignment.pool->user,
                 [this, id](const Account& account) { spawn(id, account); });
}

void Commands::spawn(model::AttemptId id, const Account& account) {
  const auto found = commands_.find(id);
  if (found == commands_.end()) return;
  if (const model::Owner& owner = found->second.assignment.spec->owner(); owner.uid) {
    const std::string why = why_not_account_of(owner, account);
    if (!why.empty()) return decline_or_fail(id, why);
  }
  if (!account.error.empty()) return end(id, model::Outcome::failure(account.error), {});
  found->second.is_spawned = true;
  const model::Assignment& assignment = found->second.assignment;
  const std::uint32_t slot = slots_.take(assignment.pool->name, process_of(id));
  keeper_.spawn(request_for(assignment, account, slot, keeper_.welcome()), on_exit_of(id));
  // The keeper ignored whoever asked to follow this process before it existed.
  if (peeks_.is_followed(id)) peek(id, 0);
}

void Commands::decline_or_fail(model::AttemptId id, const std::string& why) {
  if (!AbsentUsers::can_decline(commands_.at(id).assignment))
    return end(id, model::Outcome::failure(why), {});
  devices_.release(process_of(id));
  absent_users_.decline(commands_.extract(id).mapped().assignment, why);
}

KeeperLink::OnExit Commands::on_exit_of(model::AttemptId id) {
  return [this, id](const keeper::Exit& exit) {
    end(id, outcome_of(commands_.at(id).assignment, exit),
        static_cast<StopCause>(exit.stop_cause()), result_of(exit));
  };
}

void Commands::stop(model::AttemptId id, StopCause cause) {
  const auto found = commands_.find(id);
  if (found == commands_.end()) return;
  if (!found->second.is_spawned) return end(id, model::Outcome::failure({}), cause);
  keeper_.stop(process_of(id), static_cast<keeper::StopCause>(cause));
}

// One that still runs, as a task that was not durable may, keeps its slot and devices until it
// exits.
void Commands::release(model::AttemptId id) {
  const keeper::ProcessId process = process_of(id);
  if (keeper_.is_running(process)) devices_.note_stray(process);
  keeper_.release(process, [this, process] {
    slots_.give_back(process);
    devices_.release(process);
  });
}

void Commands::peek(model::AttemptId id, std::optional<std::uint64_t> larger_than) {
  keeper::ToKeeper message;
  process_of(id).copy_to(message.mutable_peek()->mutable_key());
  if (larger_than) message.mutable_peek()->set_larger_than(*larger_than);
  keeper_.send(message);
}

void Commands::end(model::AttemptId id, model::Outcome outcome, StopCause stopped_by,
                   std::string result) {
  slots_.give_back(process_of(id));
  devices_.release(process_of(id));
  on_end_(commands_.extract(id).mapped().assignment, {.task = id.task,
                                                      .time = model::Clock::now(),
                                                      .outcome = std::move(outcome),
                                                      .result = std::move(result),
                                                      .stopped_by = stopped_by});
}

}  // namespace poold::node
