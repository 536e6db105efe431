#include "engine/pools.h"

#include "config/pool_rules.h"
#include "engine/fleet.h"
#include "engine/keys.h"
#include "engine/lanes.h"
#include "engine/reservations.h"
#include "engine/sizing.h"
#include "engine/wait_queues.h"
#include "model/refusal.h"
#include "store/records.pb.h"

namespace poold::engine {
namespace {

using model::refuse;

v1::PoolConfig checked(const State& state, v1::PoolConfig config) {
  try {
    config::validate(config, state.settings->limits);
  } catch (const std::invalid_argument& error) {
    refuse(v1::ERROR_REASON_INVALID_REQUEST, "{}", error.what());
  }
  return config;
}

// A pool of one size that is told to size itself, and given no max, gets the default one.
v1::PoolConfig changed(const State& state, const Pool& pool, const v1::PoolConfig& changes) {
  v1::PoolConfig config = config::overlaid(pool.config(), changes);
  if (changes.sizing() == v1::SIZING_AUTO && !changes.has_max() && !pool.target &&
      pool.config().core() == pool.config().max()) {
    config.set_max(std::max(config.core(), config::default_auto_max(state.settings->limits)));
  }
  return checked(state, std::move(config));
}

void require_running(const Pool& pool) {
  if (pool.state == v1::POOL_STATE_RUNNING) return;
  refuse(v1::ERROR_REASON_SHUT_DOWN, "pool {} is shut down", pool.name);
}

auto key_settings_of(const v1::PoolConfig& config) {
  return std::tuple(config.key_limit(), config.key_rate().count(),
                    to_duration(config.key_rate().period()));
}

}  // namespace

Pool& find_pool(State& state, const std::string& name) {
  const auto found = state.pools.find(name);
  if (found != state.pools.end() && !found->second.dormant) return found->second;
  refuse(v1::ERROR_REASON_NOT_FOUND, "there is no pool named '{}'", name);
}

std::vector<Pool*> select_pools(State& state, const model::Caller& caller,
                                const std::string& name) {
  if (!name.empty()) {
    caller.require_pool(name);
    return {&find_pool(state, name)};
  }
  std::vector<Pool*> pools;
  for (auto& [pool_name, pool] : state.pools) {
    if (!pool.dormant && caller.may_see(pool_name)) pools.push_back(&pool);
  }
  return pools;
}

Pool& create_pool(State& state, const std::string& name, const v1::PoolConfig& changes) {
  if (!is_valid_name(name)) {
    refuse(v1::ERROR_REASON_INVALID_REQUEST, "a pool's name is {}", kNameRule);
  }
  const auto found = state.pools.find(name);
  if (found == state.pools.end() || found->second.dormant) {
    if (const auto most = state.settings->limits.max_pools;
        found == state.pools.end() && state.pools.size() >= most) {
      refuse(v1::ERROR_REASON_AT_LIMIT, "limits.max_pools ({}) is reached", most);
    }
    Pool& pool = open_pool(state, name,
                           checked(state, config::with_defaults(changes, state.settings->limits)),
                           gives_size(changes));
    store_pool(state, pool);
    return pool;
  }

  Pool& pool = found->second;
  if (pool.state != v1::POOL_STATE_TERMINATED) {
    refuse(v1::ERROR_REASON_ALREADY_EXISTS, "pool {} exists{}", name,
           pool.state == v1::POOL_STATE_RUNNING ? "" : ", and has not terminated yet");
  }
  v1::PoolConfig config = changed(state, pool, changes);
  pool.is_sized |= gives_size(changes);
  pool.state = v1::POOL_STATE_RUNNING;
  pool.scheduler.forget_past_workers();
  state.exit_when_terminated = false;
  apply_config(state, pool, std::move(config));
  for (const auto& [other_name, other] : state.pools) store_pool(state, other);
  return pool;
}

void update_pool(State& state, Pool& pool, const v1::PoolConfig& changes) {
  v1::PoolConfig config = changed(state, pool, changes);
  pool.is_sized |= gives_size(changes);
  apply_config(state, pool, std::move(config));
  store_pool(state, pool);
}

void set_paused(State& state, Pool& pool, bool paused) {
  require_running(pool);
  pool.paused = paused;
  apply_config(state, pool, pool.config());
  store_pool(state, pool);
}

std::size_t prestart_pool(State& state, Pool& pool) {
  require_running(pool);
  state.touch(pool);
  const std::size_t core = pool.scheduler.config().core;
  for_each_node_of(state, pool, [&](Node& node) {
    const std::size_t slots = node.offer.slots() > 0 ? node.offer.slots() : pool.local_limit;
    state.send(node, model::order::Prestart{pool.name, std::min(core, slots)});
  });
  return pool.scheduler.prestart(state.now);
}

void require_removable(const Pool& pool) {
  if (pool.unfinished() == 0 && !pool.is_recalling) return;
  refuse(v1::ERROR_REASON_WRONG_STATE,
         "pool {} has unfinished tasks ({}); wait for them or cancel them", pool.name,
         pool.unfinished());
}

void delete_pool(State& state, Pool& pool) {
  require_removable(pool);
  empty_wait_queue(state, pool);
  state.journal.note_record(store::RecordKind::kPool, pool.name, std::nullopt);
  delete_activity(state, pool);
  note_pool_change(state, pool.name);
  forget_all_keys(state, pool);
  for_each_node_of(state, pool, [&](Node& node) {
    state.send(node, model::order::Shrink{pool.name, 0});
    served_pool(pool, node)->declined.clear();
  });
  std::erase(state.pools_lacking_room, &pool);
  std::erase(state.touched_pools, &pool);
  if (pool.timer) state.pool_timers.erase({*pool.timer, pool.name});
  state.pools.erase(state.pools.find(pool.name));
  announce_termination(state);
}

Pool& open_pool(State& state, const std::string& name, const v1::PoolConfig& config,
                bool is_sized) {
  Pool& pool = state.pools.try_emplace(name, name).first->second;
  pool.dormant = false;
  pool.is_sized = is_sized;
  state.has_fleet_changed = true;
  apply_config(state, pool, config);
  return pool;
}

void apply_config(State& state, Pool& pool, v1::PoolConfig config) {
  const bool has_new_key_settings =
      pool.profile && key_settings_of(pool.config()) != key_settings_of(config);
  model::PoolProfile profile{
      .name = pool.name, .config = std::move(config), .settings = state.settings};
  if (const auto file = state.settings->pools.find(pool.name);
      file != state.settings->pools.end()) {
    profile.user = file->second.user;
    profile.handlers_only = file->second.handlers_only;
  }
  pool.profile = std::make_shared<model::PoolProfile>(std::move(profile));
  state.send(state.local, model::order::Configure{pool.profile});
  for (auto& [name, node] : state.nodes) {
    if (served_pool(pool, node) != nullptr) state.send(node, model::order::Configure{pool.profile});
  }
  recall(state, pool);
  configure_sizing(pool);
  resize_pool(state, pool);
  refresh_lanes(state, pool);
  if (has_new_key_settings) review_all_keys(state, pool);
  open_all_gates(state, pool);
  if (pool.state != v1::POOL_STATE_RUNNING || state.phase == Phase::kStopping) {
    empty_wait_queue(state, pool);
  }
}

void store_pool(State& state, const Pool& pool) {
  if (pool.dormant) return;
  stored::Pool record;
  *record.mutable_config() = pool.config();
  if (pool.configured) *record.mutable_configured() = *pool.configured;
  record.set_paused(pool.paused);
  record.set_state(pool.state);
  record.set_is_sized(pool.is_sized);
  record.set_keeper_id(state.local.facts.keeper_id);
  record.set_exit_when_terminated(state.exit_when_terminated);
  state.journal.note_record(store::RecordKind::kPool, pool.name, record.SerializeAsString());
}

void announce_termination(State& state) {
  for (MailboxPtr& watcher : std::exchange(state.termination_watchers, {})) {
    state.wake(std::move(watcher));
  }
  const auto is_over = [](const auto& entry) {
    return entry.second.dormant || entry.second.state == v1::POOL_STATE_TERMINATED;
  };
  state.effects.exit |= state.exit_when_terminated && std::ranges::all_of(state.pools, is_over);
}

v1::PoolStats counts_of(const Pool& pool) {
  const Scheduler& scheduler = pool.scheduler;
  v1::PoolStats stats;
  stats.set_pool_size(scheduler.workers());
  stats.set_largest_pool_size(scheduler.largest());
  stats.set_active_count(scheduler.active());
  stats.set_queued_count(scheduler.queued());
  stats.set_task_count(pool.completed + scheduler.active() + scheduler.queued());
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

}  // namespace poold::engine
