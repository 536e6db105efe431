#pragma once

#include <string>

#include "task/state.h"

// Making, changing and removing pools. Functions that can refuse throw a Refusal, and then have
// changed nothing.
namespace poold::task {

Pool& find_pool(State& state, const std::string& name);

Pool& create_pool(State& state, const std::string& name, const v1::PoolConfig& changes);
void update_pool(State& state, Pool& pool, const v1::PoolConfig& changes);
void set_paused(State& state, Pool& pool, bool paused);
void require_removable(const Pool& pool);
void delete_pool(State& state, Pool& pool);

// These two take the lock. The first returns how many threads it started.
std::size_t prestart_pool(Engine& engine, const std::string& name);
// Stops the warm workers that the pool no longer has threads for.
void release_spare_workers(Engine& engine, const std::string& name);

// Adds a pool, or wakes a dormant one, without checking or storing anything.
Pool& open_pool(State& state, const std::string& name, const v1::PoolConfig& config);
// Puts a valid configuration in force, along with the pool's state and the daemon's.
void apply_config(State& state, Pool& pool, v1::PoolConfig config);
void store_pool(State& state, const Pool& pool);

}  // namespace poold::task
