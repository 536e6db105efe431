#include "task/pools.h"

#include <spdlog/spdlog.h>

#include "config/pool_rules.h"
#include "task/engine.h"
#include "task/refusal.h"
#include "task/room.h"
#include "task/shutdown.h"

namespace poold::task {
namespace {

// A draining pool's threads stay open to tasks that become due, but idle ones leave this soon.
constexpr auto kKeepAliveWhileDraining = std::chrono::milliseconds(10);
// A local client's round trip, so that one who calls in a loop finds a worker still awake.
constexpr auto kSpin = std::chrono::microseconds(200);

void log_thread_failure(const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception& error) {
    spdlog::warn("cannot start a thread: {}", error.what());
  }
}

std::shared_ptr<ThreadPool> make_threads(Engine& engine, Pool& pool) {
  PoolOptions options{.name = pool.name, .thread_start_failed = &log_thread_failure, .spin = kSpin};
  options.thread_factory = [&engine, name = pool.name](const std::string&,
                                                       std::function<void()> work) {
    return std::thread([&engine, name, work = std::move(work)] {
      work();
      release_spare_workers(engine, name);
    });
  };
  options.worker_idle = [&engine, &pool] {
    engine.journal.hurry();
    if (pool.has_waiters) fill_room(*engine.lock(), pool);
  };
  // It can be called under the engine's lock.
  options.terminated = [&engine, name = pool.name] {
    engine.timers.post([&engine, name] { note_termination(*engine.lock(), name); });
  };
  return std::make_shared<ThreadPool>(PoolConfig{}, std::move(options));
}

// Destroying threads waits for them, and they may be waiting for the lock.
void dispose_of(State& state, std::shared_ptr<void> owner_of_threads) {
  state.engine.timers.post([doomed = std::move(owner_of_threads)] {});
}

v1::PoolConfig checked(const State& state, v1::PoolConfig config) {
  try {
    config::validate(config, state.settings().limits);
  } catch (const std::invalid_argument& error) {
    refuse(v1::ERROR_REASON_INVALID_REQUEST, "{}", error.what());
  }
  return config;
}

void require_running(const Pool& pool) {
  if (pool.state == v1::POOL_STATE_RUNNING) return;
  refuse(v1::ERROR_REASON_SHUT_DOWN, "pool {} is shut down", pool.name);
}

}  // namespace

Pool& find_pool(State& state, const std::string& name) {
  const auto found = state.pools.find(name);
  if (found != state.pools.end() && !found->second->dormant) return *found->second;
  refuse(v1::ERROR_REASON_NOT_FOUND, "there is no pool named '{}'", name);
}

Pool& create_pool(State& state, const std::string& name, const v1::PoolConfig& changes) {
  if (!is_valid_name(name))
    refuse(v1::ERROR_REASON_INVALID_REQUEST, "a pool's name is {}", kNameRule);
  const auto found = state.pools.find(name);
  if (found == state.pools.end() || found->second->dormant) {
    if (const auto most = state.settings().limits.max_pools;
        found == state.pools.end() && state.pools.size() >= most) {
      refuse(v1::ERROR_REASON_AT_LIMIT, "limits.max_pools ({}) is reached", most);
    }
    Pool& pool = open_pool(state, name, checked(state, config::with_defaults(changes)));
    store_pool(state, pool);
    return pool;
  }

  Pool& pool = *found->second;
  if (pool.state != v1::POOL_STATE_TERMINATED) {
    refuse(v1::ERROR_REASON_ALREADY_EXISTS, "pool {} exists{}", name,
           pool.state == v1::POOL_STATE_RUNNING ? "" : ", and has not terminated yet");
  }
  v1::PoolConfig config = checked(state, config::overlaid(pool.config(), changes));
  dispose_of(state, std::exchange(pool.threads, make_threads(state.engine, pool)));
  pool.state = v1::POOL_STATE_RUNNING;
  state.exit_when_terminated = false;
  apply_config(state, pool, std::move(config));
  for (const auto& [other_name, other] : state.pools) store_pool(state, *other);
  return pool;
}

void update_pool(State& state, Pool& pool, const v1::PoolConfig& changes) {
  apply_config(state, pool, checked(state, config::overlaid(pool.config(), changes)));
  store_pool(state, pool);
}

void set_paused(State& state, Pool& pool, bool paused) {
  require_running(pool);
  pool.paused = paused;
  update_pool(state, pool, {});
}

void require_removable(const Pool& pool) {
  if (pool.unfinished() == 0) return;
  refuse(v1::ERROR_REASON_WRONG_STATE,
         "pool {} has unfinished tasks ({}); wait for them or cancel them", pool.name,
         pool.unfinished());
}

void delete_pool(State& state, Pool& pool) {
  require_removable(pool);
  pool.dormant = true;
  fill_room(state, pool);  // Turns away those in line.
  state.journal.note_record(store::RecordKind::kPool, pool.name, std::nullopt);
  dispose_of(state, std::move(state.pools.extract(pool.name).mapped()));
  announce_termination(state);
}

std::size_t prestart_pool(Engine& engine, const std::string& name) {
  auto state = engine.lock();
  const Pool& pool = find_pool(*state, name);
  require_running(pool);
  const std::size_t started = pool.threads->prestart();
  const std::shared_ptr<const Terms> terms = pool.terms;
  state.unlock();
  for (const auto& [handler_name, handler] : terms->setup->handlers) {
    handler.executor->warm_up(terms->profile, terms->setup->settings, terms->profile.config.core());
  }
  return started;
}

void release_spare_workers(Engine& engine, const std::string& name) {
  auto state = engine.lock();
  const auto pool = state->pools.find(name);
  const std::size_t threads =
      pool == state->pools.end() ? 0 : pool->second->threads->stats().pool_size;
  const std::shared_ptr<const Setup> setup = state->setup;
  state.unlock();
  for (const auto& [handler_name, handler] : setup->handlers)
    handler.executor->cool_down(name, threads);
}

Pool& open_pool(State& state, const std::string& name, const v1::PoolConfig& config) {
  std::shared_ptr<Pool>& pool = state.pools[name];
  if (!pool) {
    pool = std::make_shared<Pool>();
    pool->name = name;
    pool->threads = make_threads(state.engine, *pool);
  }
  pool->dormant = false;
  apply_config(state, *pool, config);
  return *pool;
}

void apply_config(State& state, Pool& pool, v1::PoolConfig config) {
  PoolConfig threads = config::to_thread_pool_config(config);
  if (pool.state != v1::POOL_STATE_RUNNING) {
    threads.allow_core_timeout = true;
    threads.keep_alive = kKeepAliveWhileDraining;
  }
  exec::PoolProfile profile{pool.name, std::move(config)};
  if (const auto file = state.settings().pools.find(pool.name);
      file != state.settings().pools.end()) {
    profile.user = file->second.user;
    profile.handlers_only = file->second.handlers_only;
  }
  pool.terms = std::make_shared<Terms>(Terms{std::move(profile), state.setup});

  const bool holds_still = pool.paused || pool.dormant || state.phase != Phase::kServing;
  if (holds_still) pool.threads->pause();
  pool.threads->reconfigure(threads);
  if (!holds_still) pool.threads->resume();
  fill_room(state, pool);
}

void store_pool(State& state, const Pool& pool) {
  if (pool.dormant) return;
  stored::Pool record;
  *record.mutable_config() = pool.config();
  if (pool.configured) *record.mutable_configured() = *pool.configured;
  record.set_paused(pool.paused);
  record.set_state(pool.state);
  record.set_keeper_id(state.engine.keeper.welcome().keeper_id());
  record.set_exit_when_terminated(state.exit_when_terminated);
  state.journal.note_record(store::RecordKind::kPool, pool.name, record.SerializeAsString());
}

}  // namespace poold::task
