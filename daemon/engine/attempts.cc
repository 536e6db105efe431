#include "engine/attempts.h"

#include "engine/dependencies.h"
#include "engine/earmarks.h"
#include "engine/keys.h"
#include "engine/lanes.h"
#include "engine/lifecycle.h"
#include "engine/reservations.h"
#include "engine/shares.h"

namespace poold::engine {
namespace {

using namespace std::chrono_literals;
using model::Outcome;

// Null for a command, or a built-in handler.
const config::HandlerSettings* handler_of(const State& state, const Task& task) {
  if (!task.spec().is_call()) return nullptr;
  const auto found = state.settings->handlers.find(task.spec().handler());
  return found != state.settings->handlers.end() ? &found->second : nullptr;
}

std::uint32_t retries_of(const Task& task) {
  return task.pool()->profile->retries_for(task.spec());
}

bool has_retries_left(const Task& task) {
  return task.progress().attempts.size() <= retries_of(task);
}

// Rare enough that the spec is unpacked for it.
bool has_fatal_exit_code(const Task& task, const Outcome& outcome) {
  if (outcome.state != v1::TASK_STATE_FAILED || !outcome.exit_code) return false;
  v1::TaskSpec spec;
  task.spec().unpack(spec, /*with_data=*/false);
  return std::ranges::count(spec.no_retry_on(), *outcome.exit_code) > 0;
}

void add_to_running(State& state, Task& task, Node& node, bool is_new) {
  state.running.emplace(task.id, &task);
  task.on_caller = task.progress().attempts.back().on_caller;
  state.on_caller += task.on_caller;
  occupy(task, node);
  note_node_change(state, &node);
  add_to_share(state, task);
  start_under_key(state, task, is_new);
}

void record_start(State& state, Task& task, Slot slot, Placement placement, Time start) {
  Node& node = *placement.node;
  task.pool()->scheduler.remove(task);
  const bool is_under_lease = needs_lease(state, node, task);
  Progress& progress = task.mutable_progress();
  progress.reserved_by = 0;
  model::Attempt& attempt = progress.attempts.emplace_back();
  attempt.on_caller = slot == nullptr;
  attempt.worker =
      slot ? std::move(slot)
           : std::make_shared<std::string>(fmt::format("caller-thread-{}", ++state.caller_runs));
  attempt.is_remote = node.is_remote;
  attempt.is_under_lease = is_under_lease;
  attempt.node = node.name();
  attempt.grants = std::move(placement.grants);
  attempt.start_time = std::max(state.wall_time(start), task.submit_time);
  attempt.queue_wait = std::max<Duration>(start - task.queued_at, {});
  attempt.keeper_id = holder_on(node, task);
  add_to_running(state, task, node, /*is_new=*/true);
  drop_earmark(state, task);
  task.pool()->queue_wait.add(attempt.queue_wait);
  ActivityCounts& counts = activity_now(state, *task.pool());
  ++counts.attempts;
  counts.seconds_queued += std::chrono::duration<double>(attempt.queue_wait).count();
  set_state(state, task, v1::TASK_STATE_RUNNING);
  announce_attempt(state, task);
}

// The keeper times commands, so that their limit holds while no server runs.
void mark_at_node(State& state, Task& task, Time start) {
  if (task.at_node) return;
  task.at_node = true;
  if (!task.spec().is_call()) return;
  const Duration timeout = task.pool()->profile->timeout_for(task.spec());
  if (timeout > Duration::zero()) set_timer(state, task, start + timeout);
}

// Returns its slot, which is null if it ran on the caller.
Slot leave_running(State& state, Task& task, Node& node) {
  state.running.erase(task.id);
  vacate(state, task, node);
  take_from_share(state, task);
  stop_under_key(state, task);
  cancel_timer(state, task);
  state.touch(*task.pool());
  task.at_node = false;
  task.mutable_progress().of_call.reset();
  if (!task.on_caller) return task.progress().attempts.back().worker;
  task.on_caller = false;
  --state.on_caller;
  ++task.pool()->slots_at_node;  // It may have left a warm worker behind.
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

Duration back_off_of(State& state, const Task& task) {
  const Progress& progress = task.progress();
  Duration pause = task.spec().options().retry_backoff.value_or(1s);
  const Duration longest = std::max<Duration>(pause, 1h);
  for (std::size_t failures = 1; failures < progress.attempts.size() && pause < longest;
       ++failures) {
    pause = std::min(2 * pause, longest);
  }
  return pause +
         Duration(std::uniform_int_distribution<std::int64_t>(0, pause.count() / 4)(state.random));
}

void retry_later(State& state, Task& task, Duration pause) {
  Progress& progress = task.mutable_progress();
  progress.reason = fmt::format("waiting to retry; attempt {}: {}", progress.attempts.size(),
                                progress.attempts.back().outcome.reason);
  progress.due_time = state.wall_now + pause.count();
  set_state(state, task, v1::TASK_STATE_WAITING);
  announce_attempt(state, task);
  hold_back(state, task, pause, {});
}

// For a task that has left `running`.
void conclude(State& state, Task& task, model::report::Ended& ended, bool is_retriable = true) {
  Progress& progress = task.mutable_progress();
  Outcome& outcome = progress.attempts.back().outcome = std::move(ended.outcome);
  const StopCause cause = std::max(std::exchange(task.stop_cause, {}), ended.stopped_by);
  // A stop that came too late to reach the work does not undo its success.
  if (outcome.state != v1::TASK_STATE_SUCCEEDED || ended.stopped_by != StopCause::kNone) {
    apply_stop_cause(outcome, cause);
  }
  task.pool()->run_time.add(outcome.run_time);

  const bool has_succeeded = outcome.state == v1::TASK_STATE_SUCCEEDED;
  if (!has_succeeded && cause < StopCause::kShutdownNow && is_retriable && has_retries_left(task) &&
      (task.durable || state.phase == Phase::kServing) && !ended.is_permanent &&
      !has_fatal_exit_code(task, outcome)) {
    return retry_later(state, task,
                       ended.retry_after ? *ended.retry_after : back_off_of(state, task));
  }
  // A command's result is the files that it left, which are of use after a failure too.
  // That of a failed call is its worker's details.
  if (has_succeeded || outcome.state == v1::TASK_STATE_FAILED || !task.spec().is_call()) {
    progress.result = std::move(ended.result);
  }
  finish(state, task, outcome.state, outcome.reason);
}

void end_attempt(State& state, Task& task, model::report::Ended& ended, bool is_retriable = true) {
  Pool& pool = *task.pool();
  Node& node = node_of(state, task);
  const model::AttemptId id = task.latest_attempt();
  const bool is_held = task.at_node && (node.is_remote || !task.spec().is_call());
  const bool is_stored = task.durable && !task.withdrawn;
  Slot slot = leave_running(state, task, node);
  if (slot) {
    ++pool.completed;
    note_run_time(state, pool, ended.outcome.run_time);
  }
  conclude(state, task, ended, is_retriable);
  if (is_held && is_stored) {
    release_when_stored(state, node, id);
  } else if (is_held) {
    state.send(node, model::order::Release{id});
  }

  if (ended.began_next) {
    Task& next = *pool.scheduler.reserved().front();
    constexpr std::size_t kLookAhead = 6;
    if (--pool.reserved_at_node > kLookAhead) pool.scheduler.reserved()[kLookAhead]->prefetch();
    record_start(state, next, std::move(slot), {&node}, ended.time);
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

// For an attempt that certainly never ran, and so does not count.
void put_back_in_queue(State& state, Task& task, std::string_view reason) {
  if (task.stop_cause != StopCause::kNone || task.on_caller ||
      (!task.durable && state.phase != Phase::kServing)) {
    return end_unsent_attempt(state, task, reason);
  }
  Scheduler& scheduler = task.pool()->scheduler;
  scheduler.return_slot(leave_running(state, task, node_of(state, task)), state.now);
  task.mutable_progress().attempts.pop_back();
  set_state(state, task, v1::TASK_STATE_QUEUED);
  scheduler.queue().put_back(task);
  announce_attempt(state, task);
}

// A remote node may have joined again, with another offer, since the attempt was placed there.
bool is_still_fit(const State& state, const Task& task, const Node& node) {
  const Pool& pool = *task.pool();
  const model::Attempt& attempt = task.progress().attempts.back();
  return attempt.keeper_id == holder_on(node, task) && served_pool(pool, node) != nullptr &&
         can_run(state, pool, node, *task.lane) && node.running <= node.offer.slots() &&
         node.inventory.covers(attempt.grants);
}

}  // namespace

std::uint64_t holder_on(const Node& node, const Task& task) {
  return task.spec().is_call() ? node.server_id : node.facts.keeper_id;
}

bool needs_start_record(const State& state, const Task& task) {
  if (!task.durable) return false;
  if (task.key != nullptr && task.pool()->config().key_rate().count() > 0) return true;
  const config::HandlerSettings* handler = handler_of(state, task);
  if (handler == nullptr) return !task.spec().is_call() || task.spec().handler() != config::kEcho;
  // A recovered call of a plugin may be what crashed the last server. Recording its start makes the
  // attempt count, so that it cannot crash every later one.
  return !handler->idempotent || (task.recovered && !handler->plugin.empty());
}

// Until it has a row the task may yet be refused, and must then not have run. Only `echo` leaves
// no trace. A task that is not durable waits for the lease on its id, likewise.
bool may_run_unstored(const State& state, const Task& task) {
  return task.durable && !needs_start_record(state, task) &&
         (task.has_row || task.spec().handler() == config::kEcho);
}

bool needs_lease(const State& state, const Node& node, const Task& task) {
  return (node.is_remote || config::shares_store(*state.settings)) &&
         task.progress().attempts.size() < retries_of(task);
}

// A remote node's attempts outlive this server, so the next one must know of them all.
void start_attempt(State& state, Task& task, Slot slot, Placement placement) {
  --state.work_left;
  const bool is_remote = placement.node->is_remote;
  const bool is_recorded_ahead =
      task.progress().reserved_by != 0 && state.journal.is_committed(task.ticket);
  record_start(state, task, std::move(slot), std::move(placement), state.now);
  if (is_recorded_ahead || state.journal.is_committed(task.ticket) ||
      (!is_remote && may_run_unstored(state, task))) {
    launch_attempt(state, task, is_recorded_ahead);
  } else {
    state.journal.note_expected_start();
    state.after_commit.starts.push_back(
        {state.journal.await(task.ticket), TaskPtr(task), task.latest_attempt().number});
  }
}

// The configuration may have changed since the task was admitted, or even since it got its slot.
void launch_attempt(State& state, Task& task, bool is_ahead_of_store) {
  const Node& node = node_of(state, task);
  if (node.is_remote && !(node.link && is_still_fit(state, task, node))) {
    return put_back_in_queue(
        state, task, node.link ? "its node can no longer run it" : "its node is unreachable");
  }
  if (node.cleared_after) {
    return put_back_in_queue(state, task, "its node has yet to stop what it ran before");
  }
  if (const auto error = why_not_runnable(state, *task.pool(), *task.spec().shared(), node)) {
    return end_unsent_attempt(state, task, error->message());
  }
  send_to_node(state, task, is_ahead_of_store);
}

void send_to_node(State& state, Task& task, bool is_ahead_of_store) {
  mark_at_node(state, task, state.now);
  Node& node = node_of(state, task);
  const model::Attempt& attempt = task.progress().attempts.back();
  state.send(node,
             model::order::Start{{task.latest_attempt(), &task.spec(), task.pool()->profile,
                                  !task.on_caller, is_ahead_of_store, attempt.is_under_lease,
                                  attempt.grants, task.durable}},
             &task);
}

void adopt_attempt(State& state, Task& task) {
  model::Attempt& attempt = task.mutable_progress().attempts.back();
  add_to_running(state, task, node_of(state, task), /*is_new=*/false);
  if (!attempt.on_caller) attempt.worker = task.pool()->scheduler.adopt();
  if (attempt.is_remote) {
    mark_at_node(state, task, state.now - Duration(state.wall_now - attempt.start_time));
  }
}

void give_up_attempt(State& state, Task& task, model::report::Ended ended) {
  if (!task.progress().attempts.back().on_caller) ++task.pool()->completed;
  conclude(state, task, ended);
}

// One that had no retries left when it started may be running still, whatever the pool says now.
void end_lost_attempt(State& state, Task& task, Outcome outcome) {
  const model::Attempt& attempt = task.progress().attempts.back();
  outcome.run_time = Duration(std::max<std::int64_t>(state.wall_now - attempt.start_time, 0));
  model::report::Ended ended{.outcome = std::move(outcome)};
  end_attempt(state, task, ended, /*is_retriable=*/attempt.is_under_lease);
}

void release_when_stored(State& state, Node& node, model::AttemptId id) {
  const Ticket ticket = state.journal.latest();
  if (state.journal.is_committed(ticket)) return state.send(node, model::order::Release{id});
  state.after_commit.releases.push_back({ticket, node.is_remote ? node.name() : "", id});
}

void interrupt(State& state, Task& task, StopCause cause) {
  if (cause <= task.stop_cause) return;
  task.stop_cause = cause;
  if (cause == StopCause::kCancel) {
    task.mutable_progress().cancel_requested = true;
    state.journal.note(task);
  }
  if (!task.at_node) return end_unsent_attempt(state, task, {});
  state.send(node_of(state, task), model::order::Stop{task.latest_attempt(), cause});
}

void on_report(State& state, model::report::Ended& ended) {
  end_attempt(state, *state.running.at(ended.task), ended);
}

void on_report(State& state, const model::report::Progressed& progressed) {
  Task& task = *state.running.at(progressed.task);
  task.mutable_progress().of_call = progressed.progress;
  note_task_change(state, task);
}

void on_report(State& state, const model::report::Declined& declined) {
  Task& task = *state.running.at(declined.task);
  Pool& pool = *task.pool();
  if (ServedPool* served = served_pool(pool, node_of(state, task))) {
    served->declined.insert(model::runner_of(*task.spec().shared()));
  }
  recall(state, pool);
  review_earmarks(state, pool, /*has_changed=*/true);
  put_back_in_queue(state, task,
                    task.spec().shared()->names_program()
                        ? "its node does not know its user"
                        : "its handler has no worker that can start");
}

void on_report(State& state, const model::report::Ready& ready, Node& node) {
  const auto pool = state.pools.find(ready.pool);
  ServedPool* served = pool != state.pools.end() ? served_pool(pool->second, node) : nullptr;
  if (served != nullptr && served->declined.erase(ready.runner) > 0) gain_room(state, node);
}

}  // namespace poold::engine
