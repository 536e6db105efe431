#pragma once

#include "engine/state.h"

namespace poold::engine {

// Brings one pool up to date: gives its free slots to queued tasks, and its free room to due tasks
// and waiting submissions; reserves; retires idle workers; and notices the end of a drain. What
// this step has no time for, it leaves the pool touched for.
void dispatch(State& state, Pool& pool);

}  // namespace poold::engine
