#include "engine/attempts.h"

#include "engine/dependencies.h"
#include "engine/lifecycle.h"
#include "engine/reservations.h"
#include "model/refusal.h"

namespace poold::engine {
namespace {

using namespace std::chrono_literals;
using model::make_error;
using model::Outcome;

// Null for a command, or a built-in handler.
const config::HandlerSettings* handler_of(const State& state, const Task& task) {
  if (!task.spec.is_call()) return nullptr;
  const auto found = state.settings->handlers.find(task.spec.handler());
  return found != state.settings->handlers.end() ? &found->second : nullptr;
}

void add_to_running(State& state, Task& task, bool on_caller) {
  state.running.emplace(task.id, &task);
  task.on_caller = on_caller;
  state.on_caller += on_caller;
}

void record_start(State& state, Task& task, Slot slot, Time start) {
  task.pool->scheduler.remove(task);
  add_to_running(state, task, /*on_caller=*/slot == nullptr);
  Progress& progress = task.mutable_progress();
  progress.reserved_by = 0;
  model::Attempt& attempt = progress.attempts.emplace_back();
  attempt.worker =
      slot ? std::move(slot)
           : std::make_shared<std::string>(fmt::format("caller-thread-{}", ++state.caller_runs));
  attempt.on_caller = task.on_caller;
  attempt.start_time = std::max(state.wall_time(start), task.submit_time);
  attempt.queue_wait = std::max<Duration>(start - task.queued_at, {});
  if (!task.spec.is_call()) attempt.keeper_id = state.node.keeper_id;
  task.pool->queue_wait.add(attempt.queue_wait);
  set_state(state, task, v1::TASK_STATE_RUNNING);
  announce_attempt(state, task);
}

// The keeper times commands, so that their limit holds while no server runs.
void mark_at_node(State& state, Task& task, Time start) {
  task.at_node = true;
  if (!task.spec.is_call()) return;
  const Duration timeout = task.pool->profile->timeout_for(task.spec);
  if (timeout > Duration::zero()) set_timer(state, task, start + timeout);
}

// Returns its slot, which is null if it ran on the caller.
Slot leave_running(State& state, Task& task) {
  state.running.erase(task.id);
  cancel_timer(state, task);
  state.touch(*task.pool);
  task.at_node = false;
  if (!task.on_caller) return task.progress().attempts.back().worker;
  task.on_caller = false;
  --state.on_caller;
  ++task.pool->slots_at_node;  // It may have left a warm worker behind.
  return nullptr;
}

void apply_stop_cause(Outcome& outcome, StopCause cause) {
  const auto set = [&](v1::TaskState state, std::string reason) {
    outcome.state = state;
    outcome.reason = std::move(reason);
  };
  switch (cause) {
    case StopCause::kNone: return;
    case StopCause::kCancel: return set(v1::TASK_STATE_CANCELLED, "cancelled while running");
    case StopCause::kTimeout:
      return set(v1::TASK_STATE_TIMED_OUT, "timed out after " + format_duration(outcome.run_time));
    case StopCause::kShutdownNow:
      return set(v1::TASK_STATE_INTERRUPTED, "interrupted by shutdown-now");
    case StopCause::kDaemonStop:
      return set(v1::TASK_STATE_INTERRUPTED,
                 "interrupted because the daemon was stopped or restarted");
  }
}

void retry_later(State& state, Task& task) {
  Progress& progress = task.mutable_progress();
  Duration pause = task.spec.options().retry_backoff.value_or(1s);
  const Duration longest = std::max<Duration>(pause, 1h);
  for (std::size_t failures = 1; failures < progress.attempts.size() && pause < longest;
       ++failures) {
    pause = std::min(2 * pause, longest);
  }
  pause +=
      Duration(std::uniform_int_distribution<std::int64_t>(0, pause.count() / 4)(state.random));
  progress.reason = fmt::format("waiting to retry; attempt {}: {}", progress.attempts.size(),
                                progress.attempts.back().outcome.reason);
  progress.due_time = state.wall_now + pause.count();
  set_state(state, task, v1::TASK_STATE_WAITING);
  announce_attempt(state, task);
  hold_back(state, task, pause, {});
}

// For a task that has left `running`.
void conclude(State& state, Task& task, model::report::Ended& ended) {
  Progress& progress = task.mutable_progress();
  Outcome& outcome = progress.attempts.back().outcome = std::move(ended.outcome);
  const StopCause cause = std::max(std::exchange(task.stop_cause, {}), ended.stopped_by);
  // A stop that came too late to reach the work does not undo its success.
  if (outcome.state != v1::TASK_STATE_SUCCEEDED || ended.stopped_by != StopCause::kNone) {
    apply_stop_cause(outcome, cause);
  }
  task.pool->run_time.add(outcome.run_time);

  const std::uint32_t retries = task.spec.options().retries.value_or(task.pool->config().retries());
  if (outcome.state == v1::TASK_STATE_SUCCEEDED) {
    progress.result = std::move(ended.result);
  } else if (cause < StopCause::kShutdownNow && progress.attempts.size() <= retries &&
             (task.durable || state.phase == Phase::kServing)) {
    return retry_later(state, task);
  }
  finish(state, task, outcome.state, outcome.reason);
}

void end_attempt(State& state, Task& task, model::report::Ended& ended) {
  Pool& pool = *task.pool;
  const model::AttemptId id = task.latest_attempt();
  const bool is_in_keeper = task.at_node && !task.spec.is_call();
  const bool is_stored = task.durable && !task.withdrawn;
  Slot slot = leave_running(state, task);
  if (slot) {
    ++pool.completed;
    note_run_time(state, pool, ended.outcome.run_time);
  }
  conclude(state, task, ended);
  if (is_in_keeper && is_stored) {
    state.after_commit.releases.emplace_back(state.journal.latest(), id);
  } else if (is_in_keeper) {
    state.effects.orders.emplace_back(model::order::Release{id});
  }

  if (ended.began_next) {
    Task& next = *pool.scheduler.reserved().front();
    constexpr std::size_t kLookAhead = 6;
    if (--pool.reserved_at_node > kLookAhead) pool.scheduler.reserved()[kLookAhead]->prefetch();
    record_start(state, next, std::move(slot), ended.time);
    mark_at_node(state, next, ended.time);
    if (next.withdrawn) interrupt(state, next, StopCause::kCancel);
  } else if (slot) {
    pool.scheduler.return_slot(std::move(slot), state.now);
  }
}

void end_unsent_attempt(State& state, Task& task, std::string_view reason) {
  model::report::Ended ended{.outcome = Outcome::failure(reason)};
  end_attempt(state, task, ended);
}

}  // namespace

std::optional<v1::Error> why_not_runnable(const State& state, const Pool& pool, const Task& task) {
  if (task.spec.is_call()) {
    if (config::is_built_in(task.spec.handler()) || handler_of(state, task) != nullptr) return {};
    return make_error(
        v1::ERROR_REASON_NOT_FOUND,
        fmt::format("there is no handler named '{}'; there are {}", task.spec.handler(),
                    fmt::join(config::handler_names(*state.settings), ", ")));
  }
  if (pool.profile->handlers_only) {
    return make_error(v1::ERROR_REASON_NOT_PERMITTED, "pool " + pool.name + " runs handlers only");
  }
  if (task.spec.owner().untrusted && !task.spec.owner().uid && pool.profile->user.empty() &&
      state.node.is_root) {
    return make_error(v1::ERROR_REASON_NOT_PERMITTED,
                      "the daemon runs as root, so a submitter's commands need a pool that names a "
                      "user, and pool " +
                          pool.name + " does not");
  }
  return {};
}

bool is_held_up(const State& state, const Pool& pool, const Task& task) {
  return pool.scheduler.is_blocked(task) ||
         (state.holds_worker_calls && task.spec.is_call() &&
          config::has_workers(*state.settings, task.spec.handler()));
}

bool needs_start_record(const State& state, const Task& task) {
  if (!task.durable) return false;
  const config::HandlerSettings* handler = handler_of(state, task);
  if (handler == nullptr) return !task.spec.is_call() || task.spec.handler() != config::kEcho;
  // A task that crashed the last server unrecorded must not crash every later one.
  return !handler->idempotent || (task.recovered && !handler->plugin.empty());
}

// Until it has a row the task may yet be refused, and must then not have run. Only `echo` leaves
// no trace. A task that is not durable waits for the lease on its id, likewise.
bool may_run_unstored(const State& state, const Task& task) {
  return task.durable && !needs_start_record(state, task) &&
         (task.has_row || task.spec.handler() == config::kEcho);
}

void start_attempt(State& state, Task& task, Slot slot) {
  --state.work_left;
  const bool is_recorded_ahead =
      task.progress().reserved_by != 0 && state.journal.is_committed(task.ticket);
  record_start(state, task, std::move(slot), state.now);
  if (is_recorded_ahead || state.journal.is_committed(task.ticket) ||
      may_run_unstored(state, task)) {
    launch_attempt(state, task, is_recorded_ahead);
  } else {
    state.journal.note_expected_start();
    state.after_commit.starts.push_back(
        {state.journal.await(task.ticket), TaskPtr(task), task.latest_attempt().number});
  }
}

// The configuration may have changed since the task was admitted, or even since it got its slot.
void launch_attempt(State& state, Task& task, bool is_ahead_of_store) {
  if (const auto error = why_not_runnable(state, *task.pool, task)) {
    return end_unsent_attempt(state, task, error->message());
  }
  send_to_node(state, task, is_ahead_of_store);
}

void send_to_node(State& state, Task& task, bool is_ahead_of_store) {
  mark_at_node(state, task, state.now);
  state.effects.orders.emplace_back(model::order::Start{
      {task.latest_attempt(), &task.spec, task.pool->profile, !task.on_caller, is_ahead_of_store}});
}

void adopt_attempt(State& state, Task& task) {
  model::Attempt& attempt = task.mutable_progress().attempts.back();
  add_to_running(state, task, attempt.on_caller);
  if (!attempt.on_caller) attempt.worker = task.pool->scheduler.adopt();
}

void give_up_attempt(State& state, Task& task, model::report::Ended ended) {
  if (!task.progress().attempts.back().on_caller) ++task.pool->completed;
  conclude(state, task, ended);
}

void interrupt(State& state, Task& task, StopCause cause) {
  if (cause <= task.stop_cause) return;
  task.stop_cause = cause;
  if (cause == StopCause::kCancel) {
    task.mutable_progress().cancel_requested = true;
    state.journal.note(task);
  }
  if (!task.at_node) return end_unsent_attempt(state, task, {});
  state.effects.orders.emplace_back(model::order::Stop{task.latest_attempt(), cause});
}

void on_report(State& state, model::report::Ended& ended) {
  end_attempt(state, *state.running.at(ended.task), ended);
}

void on_report(State& state, const model::report::Declined& declined) {
  Task& task = *state.running.at(declined.task);
  Pool& pool = *task.pool;
  pool.scheduler.block(task.spec.handler());
  recall(state, pool);
  if (task.stop_cause != StopCause::kNone || task.on_caller ||
      (!task.durable && state.phase != Phase::kServing)) {
    return end_unsent_attempt(state, task, "its handler has no worker that can start");
  }
  pool.scheduler.return_slot(leave_running(state, task), state.now);
  task.mutable_progress().attempts.pop_back();
  set_state(state, task, v1::TASK_STATE_QUEUED);
  pool.scheduler.put_back(task);
  announce_attempt(state, task);
}

}  // namespace poold::engine
