#pragma once

#include <string>

#include "engine/state.h"

// Making, changing and removing pools. Functions that can refuse throw a Refusal, and then have
// changed nothing.
namespace poold::engine {

Pool& find_pool(State& state, const std::string& name);
// The named pool, or with no name all that the caller may see.
std::vector<Pool*> select_pools(State& state, const model::Caller& caller, const std::string& name);

Pool& create_pool(State& state, const std::string& name, const v1::PoolConfig& changes);
void update_pool(State& state, Pool& pool, const v1::PoolConfig& changes);
void set_paused(State& state, Pool& pool, bool paused);
// Returns how many workers it added.
std::size_t prestart_pool(State& state, Pool& pool);
void require_removable(const Pool& pool);
void delete_pool(State& state, Pool& pool);

inline bool gives_size(const v1::PoolConfig& given) { return given.has_core() || given.has_max(); }
// Adds a pool, or wakes a dormant one, without checking or storing anything.
Pool& open_pool(State& state, const std::string& name, const v1::PoolConfig& config, bool is_sized);
// Puts a valid configuration in force, along with the pool's state and the daemon's.
void apply_config(State& state, Pool& pool, v1::PoolConfig config);
void store_pool(State& state, const Pool& pool);
// Wakes the termination watchers, and ends the daemon if that was asked for and is due.
void announce_termination(State& state);

// Without the percentiles.
v1::PoolStats counts_of(const Pool& pool);

}  // namespace poold::engine
