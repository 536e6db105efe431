#include "engine/shutdown.h"

#include "engine/pools.h"
#include "engine/sweeps.h"

namespace poold::engine {
namespace {

void advance_to(State& state, Pool& pool, v1::PoolState next) {
  pool.state = std::max(pool.state, next);
  pool.paused = false;
  apply_config(state, pool, pool.config());
  store_pool(state, pool);
}

void reapply_configs(State& state) {
  for (auto& [name, pool] : state.pools) apply_config(state, pool, pool.config());
}

}  // namespace

void shut_down(State& state, std::span<Pool* const> pools) {
  for (Pool* pool : pools) advance_to(state, *pool, v1::POOL_STATE_SHUTDOWN);
}

void shut_down_now(State& state, std::span<Pool* const> pools, const SweepPtr& sweep) {
  for (Pool* pool : pools) {
    advance_to(state, *pool, v1::POOL_STATE_STOP);
    sweep->queues.push_back(pool->name);
  }
  sweep->selects = [names = absl::flat_hash_set<std::string>(
                        sweep->queues.begin(), sweep->queues.end())](const Task& task) {
    return names.contains(task.spec().pool());
  };
  sweep->reason = "cancelled by shutdown-now";
  sweep->stop_cause = StopCause::kShutdownNow;
  begin_sweep(state, sweep);
}

void finish_drain_if_done(State& state, Pool& pool) {
  if (pool.state != v1::POOL_STATE_SHUTDOWN && pool.state != v1::POOL_STATE_STOP) return;
  if (pool.started_or_queued() > 0 || pool.scheduler.first_due() != nullptr) return;
  if (pool.state == v1::POOL_STATE_STOP && pool.unfinished() > 0) return;
  // Some of the dependents that are still to be told may be this pool's.
  if (!state.ended_dependencies.empty() && pool.unfinished() > 0) return state.touch(pool);
  advance_to(state, pool, v1::POOL_STATE_TERMINATED);
  announce_termination(state);
}

void begin_serving(State& state) {
  state.phase = Phase::kServing;
  reapply_configs(state);
}

void hold_worker_calls(State& state) {
  state.holds_worker_calls = true;
  reapply_configs(state);
}

void freeze(State& state, Phase phase) {
  state.phase = phase;
  reapply_configs(state);
  auto sweep = std::make_shared<Sweep>();
  sweep->selects = [](const Task& task) {
    return !task.durable && task.state != v1::TASK_STATE_RUNNING;
  };
  sweep->final_state = v1::TASK_STATE_INTERRUPTED;
  sweep->reason = "the server stopped, and its pool is not durable";
  if (!state.volatile_tasks.empty()) begin_sweep(state, std::move(sweep));
  state.journal.note_next_id(state.next_id);  // Gives back the rest of the lease.
}

}  // namespace poold::engine
