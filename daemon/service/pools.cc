#include "service/pools.h"

#include "engine/pools.h"
#include "engine/shares.h"
#include "engine/shutdown.h"
#include "engine/sizing.h"
#include "model/refusal.h"
#include "service/driver.h"

namespace poold::service {
namespace {

using engine::Pool;
using engine::State;

void set_percentiles(v1::Percentiles* percentiles, const model::Histogram& histogram) {
  set_time(percentiles->mutable_p50(), histogram.percentile(0.50));
  set_time(percentiles->mutable_p90(), histogram.percentile(0.90));
  set_time(percentiles->mutable_p99(), histogram.percentile(0.99));
}

void set_counts(v1::StoredCounts& view, const store::StateCounts& counts) {
  view.set_succeeded_count(counts[v1::TASK_STATE_SUCCEEDED]);
  view.set_failed_count(counts[v1::TASK_STATE_FAILED]);
  view.set_timed_out_count(counts[v1::TASK_STATE_TIMED_OUT]);
  view.set_cancelled_count(counts[v1::TASK_STATE_CANCELLED]);
  view.set_discarded_count(counts[v1::TASK_STATE_DISCARDED]);
  view.set_interrupted_count(counts[v1::TASK_STATE_INTERRUPTED]);
}

std::vector<Pool*> pools_to_shut_down(State& state, const Caller& caller, const std::string& name,
                                      bool exit) {
  if (name.empty()) caller.require_every_pool();
  if (exit && !name.empty()) {
    model::refuse(v1::ERROR_REASON_INVALID_REQUEST,
                  "the daemon exits only when every pool is shut down, so name none");
  }
  std::vector<Pool*> pools = engine::select_pools(state, caller, name);
  state.exit_when_terminated |= exit;
  engine::announce_termination(state);  // They may all have terminated already.
  return pools;
}

}  // namespace

v1::Pool Pools::view_of(const State& state, const Pool& pool, const Caller& caller) const {
  v1::Pool view;
  view.set_name(pool.name);
  view.set_state(pool.state);
  view.set_paused(pool.paused);
  view.set_user(pool.profile->user);
  view.set_handlers_only(pool.profile->handlers_only);
  *view.mutable_config() = pool.config();
  if (pool.target) {
    view.set_target_size(*pool.target);
    view.set_size_reason(std::string(engine::size_reason(pool)));
  } else if (!pool.is_sized) {
    view.mutable_config()->set_core(pool.scheduler.config().core);
    view.mutable_config()->set_max(pool.scheduler.config().max);
  }
  if (!caller.is_admin()) view.mutable_config()->clear_env();
  v1::PoolStats& stats = *view.mutable_stats() = engine::counts_of(pool);
  set_percentiles(stats.mutable_queue_wait(), pool.queue_wait);
  set_percentiles(stats.mutable_run_time(), pool.run_time);
  set_counts(*stats.mutable_stored(), store_.ended_counts(pool.name));
  engine::describe_shares(state, pool, stats);
  return view;
}

std::vector<v1::Pool> Pools::describe(const Caller& caller, const std::string& name) {
  driver_.change([](State&) {});  // So that the figures are those of a pool that has settled.
  return driver_.read([&](State& state) {
    std::vector<v1::Pool> views;
    for (const Pool* pool : engine::select_pools(state, caller, name)) {
      views.push_back(view_of(state, *pool, caller));
    }
    return views;
  });
}

v1::Pool Pools::describe_one(const Caller& caller, const std::string& name) {
  return driver_.read(
      [&](State& state) { return view_of(state, engine::find_pool(state, name), caller); });
}

std::vector<PoolFigures> Pools::figures() {
  return driver_.read([&](State& state) {
    const Caller anyone;
    std::vector<PoolFigures> figures;
    for (const Pool* pool : engine::select_pools(state, anyone, "")) {
      figures.push_back({view_of(state, *pool, anyone), pool->queue_wait, pool->run_time});
    }
    return figures;
  });
}

v1::Pool Pools::create(const Caller& caller, const std::string& name,
                       const v1::PoolConfig& changes) {
  caller.require_pool(name);
  driver_.change([&](State& state) { engine::create_pool(state, name, changes); });
  return describe_one(caller, name);
}

v1::Pool Pools::update(const Caller& caller, const std::string& name,
                       const v1::PoolConfig& changes) {
  caller.require_pool(name);
  driver_.change(
      [&](State& state) { engine::update_pool(state, engine::find_pool(state, name), changes); });
  return describe_one(caller, name);
}

v1::Pool Pools::set_paused(const Caller& caller, const std::string& name, bool paused) {
  caller.require_pool(name);
  driver_.change(
      [&](State& state) { engine::set_paused(state, engine::find_pool(state, name), paused); });
  return describe_one(caller, name);
}

v1::PrestartPoolResponse Pools::prestart(const Caller& caller, const std::string& name) {
  caller.require_pool(name);
  v1::PrestartPoolResponse response;
  response.set_started_count(driver_.ask(
      [&](State& state) { return engine::prestart_pool(state, engine::find_pool(state, name)); }));
  *response.mutable_pool() = describe_one(caller, name);
  for (const node::WorkerTrouble& trouble : node_.worker_troubles(kPatienceWithWorkers)) {
    if (trouble.pool == name) response.add_warnings(trouble.text);
  }
  return response;
}

void Pools::remove(const Caller& caller, const std::string& name) {
  caller.require_pool(name);
  driver_.change([&](State& state) { engine::delete_pool(state, engine::find_pool(state, name)); });
}

void Pools::shut_down(const Caller& caller, const std::string& name, bool exit) {
  driver_.change([&](State& state) {
    engine::shut_down(state, pools_to_shut_down(state, caller, name, exit));
  });
}

SweepPtr Pools::shut_down_now(const Caller& caller, const std::string& name, bool exit,
                              std::function<void()> wake) {
  auto sweep = std::make_shared<engine::Sweep>();
  sweep->wake = std::move(wake);
  driver_.change([&](State& state) {
    engine::shut_down_now(state, pools_to_shut_down(state, caller, name, exit), sweep);
  });
  return sweep;
}

bool Pools::have_terminated(const Caller& caller, const std::string& name,
                            const MailboxPtr& mailbox) {
  return driver_.read([&](State& state) {
    const auto has_terminated = [](const Pool* pool) {
      return pool->state == v1::POOL_STATE_TERMINATED;
    };
    if (std::ranges::all_of(engine::select_pools(state, caller, name), has_terminated)) return true;
    std::erase_if(state.termination_watchers,
                  [&](const MailboxPtr& other) { return other->is_closed() || other == mailbox; });
    state.termination_watchers.push_back(mailbox);
    return false;
  });
}

}  // namespace poold::service
