#pragma once

#include "poold/v1/pool.pb.h"
#include "task/caller.h"
#include "task/state.h"

// A pool as the API shows it. These need the lock.
namespace poold::task {

// Without the percentiles.
v1::PoolStats counts_of(const Pool& pool);

v1::Pool describe(const Pool& pool, const Caller& caller);

// The named pool, or with no name all that the caller may see. Throws a Refusal.
std::vector<Pool*> select_pools(State& state, const Caller& caller, const std::string& name);

}  // namespace poold::task
