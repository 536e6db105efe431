#pragma once

#include "engine/state.h"

// Changes, holds and releases a task that has not started.
namespace poold::engine {

// For a WAITING or QUEUED task that is not reserved. A QUEUED one keeps its age in the queue,
// unless it is held, delayed or moved: then it is WAITING, and comes back as any due task does.
// Returns false if there was nothing to do. If it throws a Refusal, the task is as it was.
bool edit_task(State& state, Task& task, const v1::TaskEdit& edit, const RightsCheck& check_rights);

}  // namespace poold::engine
