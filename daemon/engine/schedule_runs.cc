#include "engine/schedule_runs.h"

#include "engine/admission.h"
#include "engine/lanes.h"
#include "engine/pools.h"
#include "engine/sweeps.h"
#include "model/refusal.h"
#include "model/rights.h"
#include "model/spec_check.h"
#include "store/error.h"

namespace poold::engine {
namespace {

bool is_of_token(const stored::Schedule& record) {
  return record.owner() != 0 && !record.has_owner_uid();
}

// With the rights that they have now.
model::Caller creator_of(const State& state, const Schedule& schedule) {
  require_not_stopped(state, schedule);
  const stored::Schedule& record = schedule.record;
  const std::string& name = record.schedule().owner();
  if (is_of_token(record)) return {state.schedules.tokens.at(name).token(), record.owner()};
  if (!record.has_owner_uid()) return model::Caller::local_admin();
  return model::Caller::local_user(name, record.owner_uid(), state.settings->users.pools);
}

void check_rights(const State& state, const model::Caller& caller, const v1::TaskSpec& task) {
  model::check_permission(caller, task);
  model::check_spec(task, state.settings->limits);
  if (caller.uid) model::check_open_to_users(state.settings->users, task);
}

}  // namespace

void note_token(State& state, const std::string& name, const std::optional<std::string>& record) {
  if (!record) {
    state.schedules.tokens.erase(name);
    note_schedule_change(state, nullptr);  // That token's schedules have stopped.
  } else if (!state.schedules.tokens[name].ParseFromString(*record)) {
    throw store::unreadable("the token " + name);
  }
}

std::string why_stopped(const State& state, const Schedule& schedule) {
  if (!schedule.timetable) return schedule.why_no_timetable;
  if (!is_of_token(schedule.record)) return {};
  const std::string& name = schedule.record.schedule().owner();
  const auto found = state.schedules.tokens.find(name);
  // A new token with the same name is somebody else.
  if (found == state.schedules.tokens.end() || found->second.owner() != schedule.record.owner()) {
    return fmt::format("its token {} has been revoked", name);
  }
  const v1::Token& token = found->second.token();
  const Duration expiry = since_epoch(token.expire_time());
  const bool has_expired = token.has_expire_time() && expiry <= Duration(state.wall_now);
  return has_expired ? fmt::format("its token {} has expired", name) : "";
}

void require_not_stopped(const State& state, const Schedule& schedule) {
  const std::string why = why_stopped(state, schedule);
  if (why.empty()) return;
  model::refuse(v1::ERROR_REASON_WRONG_STATE, "schedule {} is stopped: {}", schedule.name(), why);
}

void check_scheduled_task(State& state, const model::Caller& caller, const v1::TaskSpec& task) {
  check_rights(state, caller, task);
  Pool& pool = find_pool(state, task.pool());
  v1::TaskSpec copy = task;
  const model::Spec spec = model::Spec::pack(copy, model::owner_for(caller, task));
  const Lane& lane = lane_for(state, pool, spec);
  if (lane.refusal) throw model::Refusal(*lane.refusal);
}

// The id alone would not do: that of a task which was never stored can be given out again.
Task* unfinished_run(const State& state, const Schedule& schedule) {
  Task* run = state.find(schedule.record.schedule().last_task_id());
  const bool is_unfinished = run != nullptr && !is_final(run->state) &&
                             run->submit_time == schedule.record.last_submit_time();
  return is_unfinished ? run : nullptr;
}

void replace_run(State& state, Schedule& schedule, const Task& run) {
  if (schedule.replaced_run == run.id) return;
  const v1::TaskSpec& next = schedule.spec().task();
  check_scheduled_task(state, creator_of(state, schedule), next);
  if (state.pools.at(next.pool()).state != v1::POOL_STATE_RUNNING) {
    model::refuse(v1::ERROR_REASON_SHUT_DOWN, "pool {} is shut down", next.pool());
  }
  schedule.replaced_run = run.id;
  auto sweep = std::make_shared<Sweep>();
  sweep->only = {run.id};
  sweep->selects = [id = run.id](const Task& task) { return task.id == id; };
  sweep->reason = "cancelled for the next run of schedule " + schedule.name();
  sweep->stop_cause = StopCause::kCancel;
  begin_sweep(state, std::move(sweep));
}

TaskPtr submit_run(State& state, const Schedule& schedule) {
  const model::Caller creator = creator_of(state, schedule);
  v1::TaskSpec spec = schedule.spec().task();
  check_rights(state, creator, spec);

  const auto submission = std::make_shared<Submission>();
  submission->mailbox = std::make_shared<Mailbox>(Mailbox::Interest::kEverything, [] {});
  Draft& draft = submission->add(spec, model::owner_for(creator, spec));
  // Once its delay is over, a task waits for room as a stored task, and not in a call.
  if (schedule.spec().wait_for_room()) draft.delay = std::max(draft.delay, Duration(1));
  TaskPtr run = draft.task;
  submit(state, submission);

  Mailbox::News news;
  submission->mailbox->take(SIZE_MAX, news, state.unread_bytes);
  submission->mailbox->close(state.unread_bytes);
  if (run->id != 0) return run;
  if (submission->last_id != 0) {
    model::refuse(v1::ERROR_REASON_WRONG_STATE, "task {} has its unique text, and has not ended",
                  submission->last_id);
  }
  if (news.receipts.empty()) model::refuse(v1::ERROR_REASON_RESTARTING, "the server is restarting");
  throw model::Refusal(*news.receipts.front().error);
}

}  // namespace poold::engine
