#include "engine/reservations.h"

#include "engine/lifecycle.h"

namespace poold::engine {
namespace {

void unreserve_down_to(State& state, Pool& pool, std::size_t count) {
  while (pool.scheduler.reserved().size() > count) {
    Task& task = *pool.scheduler.reserved().back();
    pool.scheduler.remove(task);
    pool.scheduler.queue().put_back(task);
    if (task.withdrawn) {
      finish(state, task, v1::TASK_STATE_CANCELLED, "cancelled");
    } else if (task.progress().reserved_by != 0) {
      task.mutable_progress().reserved_by = 0;
      state.journal.note(task);
    }
  }
  state.touch(pool);
}

}  // namespace

// A moving average, over about the last eight.
void note_run_time(State& state, Pool& pool, Duration run_time) {
  const Duration sample = std::min(run_time, 2 * kReservationHorizon);
  pool.typical_run_time = (7 * pool.typical_run_time.value_or(sample) + sample) / 8;
  pool.latest_end = state.now;
}

// Under discard_oldest, the front of the queue is what goes first.
bool may_reserve(const State& state, const Pool& pool) {
  const Scheduler& scheduler = pool.scheduler;
  return !scheduler.is_held() && scheduler.workers() <= scheduler.config().max &&
         scheduler.config().policy != Policy::kDiscardOldest && !pool.config().fair_share() &&
         pool.remote_slots == 0 && state.local.is_open() && state.local.offer.slots() == 0;
}

std::size_t reservations_wanted(const State& state, const Pool& pool, std::size_t per_slot) {
  if (!pool.typical_run_time || state.now - pool.latest_end >= kReservationHorizon ||
      !may_reserve(state, pool)) {
    return 0;
  }
  const std::size_t within_horizon = kReservationHorizon / (*pool.typical_run_time + Duration(1));
  return std::min(std::min(per_slot, within_horizon) * pool.scheduler.active(),
                  model::kMostReserved);
}

void recall(State& state, Pool& pool) {
  if (pool.scheduler.reserved().empty() || pool.is_recalling) return;
  unreserve_down_to(state, pool, pool.reserved_at_node);
  pool.is_recalling = pool.reserved_at_node > 0;
  if (pool.is_recalling) state.effects.orders.emplace_back(model::order::Recall{pool.name});
}

void on_report(State& state, const model::report::Recalled& recalled) {
  Pool& pool = state.pools.at(recalled.pool);
  pool.is_recalling = false;
  pool.reserved_at_node = 0;
  unreserve_down_to(state, pool, 0);
}

}  // namespace poold::engine
