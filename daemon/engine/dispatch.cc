#include "engine/dispatch.h"

#include "engine/admission.h"
#include "engine/attempts.h"
#include "engine/lifecycle.h"
#include "engine/reservations.h"
#include "engine/shutdown.h"
#include "engine/sweeps.h"

namespace poold::engine {
namespace {

// For each slot, where reserving costs nothing. Enough that a thread which runs the quickest calls
// rarely has to stop and ask for more.
constexpr std::size_t kFreeReservations = 256;

// True if there is no time for the task now, and the pool is to be looked at again.
bool put_off(State& state, Pool& pool, Bulk work, const Task& task) {
  if (state.can_write(work, task)) return false;
  state.touch(pool);
  return true;
}

// The first queued task that could start, clearing the way to it. Null if there is none for now.
Task* next_runnable(State& state, Pool& pool) {
  for (Task* task = nullptr; state.can_work() && (task = pool.scheduler.next()) != nullptr;) {
    if (is_doomed(state, *task)) {
      if (put_off(state, pool, Bulk::kCancels, *task)) break;
      end_doomed(state, *task);
    } else if (is_held_up(state, pool, *task)) {
      --state.work_left;
      pool.scheduler.block(task->spec.handler());
      pool.scheduler.set_aside(*task);
    } else {
      return task;
    }
  }
  return nullptr;
}

void start_queued_tasks(State& state, Pool& pool) {
  Scheduler& scheduler = pool.scheduler;
  while (scheduler.has_slot_for_queue() && !pool.is_recalling && state.can_work()) {
    // The slot was freed before the node had the reservations, so the node will not use it.
    if (pool.reserved_at_node > 0) return recall(state, pool);
    Task* task =
        scheduler.reserved().empty() ? next_runnable(state, pool) : scheduler.reserved().front();
    if (task == nullptr) return;
    if (is_doomed(state, *task)) {
      end_doomed(state, *task);
      continue;
    }
    // Tasks that need not wait for the store could otherwise outrun it.
    if (may_run_unstored(state, *task)) {
      if (put_off(state, pool, Bulk::kStarts, *task)) return;
      state.journal.take_room(Bulk::kStarts, *task);
    }
    start_attempt(state, *task, scheduler.take_slot());
  }
}

// False if some are left.
bool queue_due_tasks(State& state, Pool& pool) {
  while (Task* task = pool.scheduler.first_due()) {
    const bool is_to_end = is_doomed(state, *task);
    if (pool.state > v1::POOL_STATE_SHUTDOWN || state.phase != Phase::kServing ||
        put_off(state, pool, is_to_end ? Bulk::kCancels : Bulk::kStarts, *task)) {
      return false;
    }
    if (is_to_end) {
      end_doomed(state, *task);
      continue;
    }
    std::optional<Slot> slot = pool.scheduler.offer(!is_held_up(state, pool, *task));
    if (!slot) return false;
    --state.work_left;
    state.journal.take_room(Bulk::kStarts, *task);
    pool.scheduler.remove(*task);
    task->evictable = false;
    task->mutable_progress().reason.clear();
    task->mutable_progress().queued_behind = state.next_id - 1;
    set_state(state, *task, v1::TASK_STATE_QUEUED);
    *slot ? start_attempt(state, *task, std::move(*slot)) : pool.scheduler.enqueue(*task);
    state.touch(pool);
  }
  return true;
}

void reserve_next_tasks(State& state, Pool& pool) {
  Scheduler& scheduler = pool.scheduler;
  const std::size_t wanted_freely = reservations_wanted(state, pool, kFreeReservations);
  const std::size_t wanted_ahead = reservations_wanted(state, pool, pool.config().start_ahead());
  while (scheduler.reserved().size() < std::max(wanted_freely, wanted_ahead)) {
    Task* task = next_runnable(state, pool);
    if (task == nullptr || task->place != Place::kQueue) return;
    const bool needs_mark = needs_start_record(state, *task);
    if (scheduler.reserved().size() >= (needs_mark ? wanted_ahead : wanted_freely) ||
        why_not_runnable(state, pool, *task) || put_off(state, pool, Bulk::kStarts, *task)) {
      return;
    }
    state.journal.take_room(Bulk::kStarts, *task);
    scheduler.reserve(*task);
    if (!needs_mark) continue;
    task->mutable_progress().reserved_by = state.node.keeper_id;
    state.journal.note(*task);
  }
}

void send_reservations(State& state, Pool& pool) {
  const std::deque<Task*>& reserved = pool.scheduler.reserved();
  for (; pool.reserved_at_node < reserved.size(); ++pool.reserved_at_node) {
    const Task& task = *reserved[pool.reserved_at_node];
    if (!state.journal.is_committed(task.ticket) && !may_run_unstored(state, task)) {
      // The marks can share a later commit for as long as the node has enough to go on with.
      if (2 * pool.reserved_at_node < reserved.size()) state.journal.await(task.ticket);
      return;
    }
    state.effects.orders.emplace_back(
        model::order::Reserve{{{task.id, task.latest_attempt().number + 1},
                               &task.spec,
                               pool.profile,
                               /*holds_slot=*/true,
                               /*is_ahead_of_store=*/task.progress().reserved_by != 0}});
  }
}

bool are_reservations_stale(const State& state, const Pool& pool) {
  const Scheduler& scheduler = pool.scheduler;
  if (scheduler.reserved().empty()) return false;
  const Task* next = scheduler.next();
  return state.now - pool.latest_end >= kReservationHorizon ||
         (next != nullptr && next->priority > scheduler.reserved().back()->priority);
}

void set_pool_timer(State& state, Pool& pool, Time deadline) {
  if (pool.timer && *pool.timer <= deadline) return;
  if (pool.timer) state.pool_timers.erase({*pool.timer, pool.name});
  state.pool_timers.insert({*(pool.timer = deadline), pool.name});
}

void retire_workers(State& state, Pool& pool) {
  Scheduler& scheduler = pool.scheduler;
  pool.slots_at_node = std::max(pool.slots_at_node, scheduler.workers());
  // An idle worker stays while a queued task is about to get it.
  const bool is_needed =
      !scheduler.is_held() && (scheduler.next() != nullptr || !scheduler.reserved().empty());
  if (!is_needed) {
    const auto next = scheduler.retire_idle(state.now, pool.state != v1::POOL_STATE_RUNNING);
    if (next) set_pool_timer(state, pool, *next);
  }
  if (std::exchange(pool.slots_at_node, scheduler.workers()) > scheduler.workers()) {
    state.effects.orders.emplace_back(model::order::Shrink{pool.name, scheduler.workers()});
  }
}

}  // namespace

void dispatch(State& state, Pool& pool) {
  if (are_reservations_stale(state, pool)) recall(state, pool);
  do {
    start_queued_tasks(state, pool);
  } while (queue_due_tasks(state, pool) && admit_from_wait_queue(state, pool) && state.can_work());

  if (are_reservations_stale(state, pool)) recall(state, pool);
  if (!pool.is_recalling && !pool.scheduler.has_slot_for_queue()) {
    reserve_next_tasks(state, pool);
    send_reservations(state, pool);
  }
  if (!pool.scheduler.reserved().empty() && !pool.is_recalling) {
    set_pool_timer(state, pool, pool.latest_end + kReservationHorizon);
  }
  if (!state.can_work()) state.touch(pool);
  retire_workers(state, pool);
  finish_drain_if_done(state, pool);
}

}  // namespace poold::engine
