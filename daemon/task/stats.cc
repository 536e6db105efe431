#include "task/stats.h"

#include "task/pools.h"

namespace poold::task {
namespace {

void set_percentiles(v1::Percentiles* percentiles, const Histogram& histogram) {
  set_time(percentiles->mutable_p50(), histogram.percentile(0.50));
  set_time(percentiles->mutable_p90(), histogram.percentile(0.90));
  set_time(percentiles->mutable_p99(), histogram.percentile(0.99));
}

}  // namespace

// The library's own active and completed counts change a moment after a result is published, so a
// client that has just had its result would see them lag.
v1::PoolStats counts_of(const Pool& pool) {
  const PoolStats threads = pool.threads->stats();
  const std::uint64_t in_pool = pool.started_or_queued() - pool.on_caller;
  const std::uint64_t queued = std::min<std::uint64_t>(threads.queued_count, in_pool);
  v1::PoolStats stats;
  stats.set_pool_size(threads.pool_size);
  stats.set_largest_pool_size(threads.largest_pool_size);
  stats.set_active_count(in_pool - queued);
  stats.set_queued_count(queued);
  stats.set_task_count(pool.completed + in_pool);
  stats.set_completed_task_count(pool.completed);
  stats.set_rejected_count(pool.rejected);
  stats.set_caller_runs_count(pool.caller_runs);
  stats.set_waiting_count(pool.tasks_in[v1::TASK_STATE_WAITING]);
  stats.set_succeeded_count(pool.tasks_in[v1::TASK_STATE_SUCCEEDED]);
  stats.set_failed_count(pool.tasks_in[v1::TASK_STATE_FAILED]);
  stats.set_timed_out_count(pool.tasks_in[v1::TASK_STATE_TIMED_OUT]);
  stats.set_cancelled_count(pool.tasks_in[v1::TASK_STATE_CANCELLED]);
  stats.set_discarded_count(pool.tasks_in[v1::TASK_STATE_DISCARDED]);
  stats.set_interrupted_count(pool.tasks_in[v1::TASK_STATE_INTERRUPTED]);
  return stats;
}

v1::Pool describe(const Pool& pool, const Caller& caller) {
  v1::Pool view;
  view.set_name(pool.name);
  view.set_state(pool.state);
  view.set_paused(pool.paused);
  view.set_user(pool.terms->profile.user);
  view.set_handlers_only(pool.terms->profile.handlers_only);
  *view.mutable_config() = pool.config();
  if (!caller.is_admin()) view.mutable_config()->clear_env();
  *view.mutable_stats() = counts_of(pool);
  set_percentiles(view.mutable_stats()->mutable_queue_wait(), pool.queue_wait);
  set_percentiles(view.mutable_stats()->mutable_run_time(), pool.run_time);
  return view;
}

std::vector<Pool*> select_pools(State& state, const Caller& caller, const std::string& name) {
  if (!name.empty()) {
    caller.require_pool(name);
    return {&find_pool(state, name)};
  }
  std::vector<Pool*> pools;
  for (const auto& [pool_name, pool] : state.pools) {
    if (!pool->dormant && caller.may_see(pool_name)) pools.push_back(pool.get());
  }
  return pools;
}

}  // namespace poold::task
