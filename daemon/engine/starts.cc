#include "engine/starts.h"

#include "engine/attempts.h"
#include "engine/earmarks.h"
#include "engine/keys.h"
#include "engine/reservations.h"
#include "engine/sweeps.h"

namespace poold::engine {
namespace {

// What a look through the lanes has found.
struct Finding {
  Task* task = nullptr;  // Null if all must wait.
  Placement placement;   // Without one, the task is in the way: throttled, or awaiting a sweep.
  bool is_throttled = false;
};

// What the earmarks of the lanes so far mean for those behind them.
struct Ahead {
  // True only if the lane has nothing to gain from a closer look, or from an earmark of its own.
  bool rules_out(State& state, Pool& pool, Lane& lane) const {
    if ((lane.resources & awaited) == 0 || lane.is_earmarked) return false;
    if ((lane.resources & exhausted) != 0 && !lane.has_timeout) return true;
    if (may_fit_by_now(state, lane)) return false;
    note_that_it_waits(state, pool, lane);
    return true;
  }

  ResourceSet awaited = 0;
  ResourceSet exhausted = 0;  // Of those, on the only node, if there is just one.
};

Finding look_through_lanes(State& state, Pool& pool) {
  review_earmarks(state, pool, /*has_changed=*/false);
  Ahead ahead;
  // Nothing in this loop reorders the lanes but the dropping of an earmark, which moves the clock.
  const std::uint64_t clock = state.room_clock;
  for (Lane* lane : pool.scheduler.queue().lanes()) {
    if (ahead.rules_out(state, pool, *lane)) continue;
    if (is_known_to_wait(state, *lane)) {
      note_that_it_waits(state, pool, *lane);
    } else {
      Task& task = *lane->front();
      if (awaits_sweep(state, task)) return {&task};
      if (must_wait_for(state, pool, task, task.key)) {
        return {&task, {}, /*is_throttled=*/true};
      }
      if (Placement placement = place_front(state, task)) return {&task, std::move(placement)};
      if (state.room_clock != clock) return look_through_lanes(state, pool);
    }
    if (!lane->is_earmarked) continue;
    ahead.awaited |= awaited_by(state, *lane);
    if (state.nodes.empty()) ahead.exhausted |= exhausted_by(state, *lane);
  }
  return {};
}

void park(State& state, Task& task) {
  Key& key = *task.key;
  --state.work_left;
  task.pool()->scheduler.queue().park(task, key.serial);
  drop_earmark(state, task);
  review_key(state, *task.pool(), key);
}

// False if it has to wait for the store, or for an edit.
bool act_on(State& state, Pool& pool, Finding found) {
  Task& task = *found.task;
  if (found.is_throttled) {
    park(state, task);
  } else if (!found.placement) {
    if (defer_if_busy(state, pool, Bulk::kCancels, task) || !sweep_out_of_turn(state, task))
      return false;
  } else {
    // Tasks that need not wait for the store could otherwise outrun it.
    if (may_run_unstored(state, task)) {
      if (defer_if_busy(state, pool, Bulk::kStarts, task)) return false;
      state.journal.take_room(Bulk::kStarts, task);
    }
    start_attempt(state, task, pool.scheduler.take_slot(), std::move(found.placement));
  }
  return true;
}

}  // namespace

bool defer_if_busy(State& state, Pool& pool, Bulk work, const Task& task) {
  if (state.can_write(work, task)) return false;
  state.touch(pool);
  return true;
}

bool start_queued_tasks(State& state, Pool& pool) {
  const Scheduler& scheduler = pool.scheduler;
  while (scheduler.queued() > 0 && scheduler.has_slot_for_queue()) {
    // The slot was freed before the node had the reservations, so the node will not use it.
    if (pool.reserved_at_node > 0) recall(state, pool);
    if (pool.is_recalling || !state.can_work()) return false;
    Finding found;
    if (scheduler.reserved().empty()) {
      found = look_through_lanes(state, pool);
    } else {
      found.task = scheduler.reserved().front();
      if (!awaits_sweep(state, *found.task)) found.placement.node = &state.local;
    }
    if (found.task == nullptr) break;
    if (!act_on(state, pool, std::move(found))) return false;
  }
  return true;
}

std::optional<Opening> offer(State& state, Pool& pool, const Task& task) {
  // What a rate allows by now is for the tasks that it has parked.
  if (limits_keys(pool)) fire_key_timers(state);
  const bool is_next = start_queued_tasks(state, pool);
  const Key* key = limits_keys(pool) ? find_key(pool, task) : nullptr;
  Placement placement;
  if (pool.scheduler.may_have_slot_for_offer()) {
    // A new worker takes a task ahead of the queue, but not what queued tasks may be about to get.
    const bool is_allowed = (is_next || (key == nullptr && task.lane->needs.empty())) &&
                            !must_wait_for(state, pool, task, key);
    if (is_allowed) placement = place_newcomer(state, pool, task, /*on_caller=*/false);
  }
  std::optional<Slot> slot = pool.scheduler.offer(static_cast<bool>(placement), is_next);
  if (slot) return Opening{std::move(*slot), std::move(placement)};

  // It may wait outside the queue, where neither its lane nor its key knows of it.
  state.touch_on_room(pool);
  if (key != nullptr) {
    const Time next = next_start_time(pool, *key, places_kept_from(state, task, *key));
    if (next > state.now && next != Time::max()) state.touch_at(pool, next);
  }
  return {};
}

void take_opening(State& state, Task& task, Opening opening) {
  state.touch(*task.pool());
  if (!opening.slot) return task.pool()->scheduler.queue().push(task);
  start_attempt(state, task, std::move(opening.slot), std::move(opening.placement));
}

}  // namespace poold::engine
