#pragma once

#include "engine/state.h"

// What each owner has of a pool, and under fair share, whose turn it is.
namespace poold::engine {

// For an owner who had nothing in the pool.
void open_share(const State& state, Pool& pool, Share& share);

// For a task whose latest attempt has just started, or stopped.
void add_to_share(State& state, const Task& task);
void take_from_share(State& state, const Task& task);

// After a change of the pool's settings or size, or of the fleet's resources.
void review_standings(const State& state, Pool& pool);

// Fills in the owners and the resources.
void describe_shares(const State& state, const Pool& pool, v1::PoolStats& stats);

}  // namespace poold::engine
