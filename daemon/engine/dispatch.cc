#include "engine/dispatch.h"

#include "engine/admission.h"
#include "engine/attempts.h"
#include "engine/earmarks.h"
#include "engine/fleet.h"
#include "engine/keys.h"
#include "engine/lifecycle.h"
#include "engine/reservations.h"
#include "engine/shutdown.h"
#include "engine/sizing.h"
#include "engine/starts.h"
#include "engine/sweeps.h"

namespace poold::engine {
namespace {

// For each slot, where reserving costs nothing. Enough that a thread which runs the quickest calls
// rarely has to stop and ask for more.
constexpr std::size_t kFreeReservations = 256;

// False if some are left.
bool queue_due_tasks(State& state, Pool& pool) {
  while (Task* task = pool.scheduler.first_due()) {
    const bool is_swept = awaits_sweep(state, *task);
    if (pool.state > v1::POOL_STATE_SHUTDOWN || state.phase != Phase::kServing ||
        defer_if_busy(state, pool, is_swept ? Bulk::kCancels : Bulk::kStarts, *task)) {
      return false;
    }
    if (is_swept) {
      if (!sweep_out_of_turn(state, *task)) return false;
      continue;
    }
    std::optional<Opening> opening = offer(state, pool, *task);
    if (!opening) return false;
    --state.work_left;
    state.journal.take_room(Bulk::kStarts, *task);
    pool.scheduler.remove(*task);
    task->evictable = false;
    task->mutable_progress().reason.clear();
    task->mutable_progress().queued_behind = state.next_id - 1;
    set_state(state, *task, v1::TASK_STATE_QUEUED);
    take_opening(state, *task, std::move(*opening));
  }
  return true;
}

// The node gives a reservation the first slot that frees, and checks nothing else.
bool needs_only_a_slot(const State& state, const Pool& pool, const Task& task) {
  const Lane& lane = *task.lane;
  return lane.needs.empty() && !lane.refusal && would_take(state, pool, state.local, lane) &&
         (task.key == nullptr || !limits_keys(pool)) && !awaits_sweep(state, task) &&
         !needs_lease(state, state.local, task);
}

void reserve_next_tasks(State& state, Pool& pool) {
  Scheduler& scheduler = pool.scheduler;
  const std::size_t wanted_freely = reservations_wanted(state, pool, kFreeReservations);
  const std::size_t wanted_ahead = reservations_wanted(state, pool, pool.config().start_ahead());
  while (scheduler.reserved().size() < std::max(wanted_freely, wanted_ahead)) {
    Task* task = scheduler.queue().next();
    if (task == nullptr || !needs_only_a_slot(state, pool, *task)) return;
    const bool needs_mark = needs_start_record(state, *task);
    if (scheduler.reserved().size() >= (needs_mark ? wanted_ahead : wanted_freely) ||
        defer_if_busy(state, pool, Bulk::kStarts, *task)) {
      return;
    }
    state.journal.take_room(Bulk::kStarts, *task);
    scheduler.reserve(*task);
    if (!needs_mark) continue;
    task->mutable_progress().reserved_by = state.local.facts.keeper_id;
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
                               &task.spec(),
                               pool.profile,
                               /*holds_slot=*/true,
                               /*is_ahead_of_store=*/task.progress().reserved_by != 0,
                               /*may_be_retried=*/false,
                               /*grants=*/{},
                               task.durable}});
  }
}

bool are_reservations_stale(const State& state, const Pool& pool) {
  const Scheduler& scheduler = pool.scheduler;
  if (scheduler.reserved().empty()) return false;
  const Task* next = scheduler.queue().next();
  return state.now - pool.latest_end >= kReservationHorizon ||
         (next != nullptr && next->priority > scheduler.reserved().back()->priority);
}

// An idle worker stays if it `is_needed` for a queued task that is about to start.
void retire_workers(State& state, Pool& pool, bool is_needed) {
  Scheduler& scheduler = pool.scheduler;
  pool.slots_at_node = std::max(pool.slots_at_node, scheduler.workers());
  if (!is_needed) {
    const auto next = scheduler.retire_idle(state.now, pool.state != v1::POOL_STATE_RUNNING);
    if (next) state.touch_at(pool, *next);
  }
  if (std::exchange(pool.slots_at_node, scheduler.workers()) > scheduler.workers()) {
    for_each_node_of(state, pool, [&](Node& node) {
      state.send(node, model::order::Shrink{pool.name, scheduler.workers()});
    });
  }
}

}  // namespace

void dispatch(State& state, Pool& pool) {
  if (are_reservations_stale(state, pool)) recall(state, pool);
  review_earmarks(state, pool, /*has_changed=*/false);
  bool is_settled = false;
  do {
    is_settled = start_queued_tasks(state, pool);
  } while (queue_due_tasks(state, pool) && admit_from_wait_queue(state, pool) && state.can_work());

  if (are_reservations_stale(state, pool)) recall(state, pool);
  if (!pool.is_recalling && !pool.scheduler.has_slot_for_queue()) {
    reserve_next_tasks(state, pool);
    send_reservations(state, pool);
  }
  if (!pool.scheduler.reserved().empty() && !pool.is_recalling) {
    state.touch_at(pool, pool.latest_end + kReservationHorizon);
  }
  if (!state.can_work()) state.touch(pool);
  retire_workers(state, pool, /*is_needed=*/!is_settled || !state.can_work());
  ask_for_readings(state, pool);
  finish_drain_if_done(state, pool);
}

}  // namespace poold::engine
