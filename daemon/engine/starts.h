#pragma once

#include <optional>

#include "engine/placement.h"
#include "engine/state.h"

// Which task starts next. It needs a slot of its pool, a key that is not throttled, and a node with
// room.
namespace poold::engine {

// True if there is no time for the task now, and the pool is to be looked at again.
bool defer_if_busy(State& state, Pool& pool, Bulk work, const Task& task);

// Gives the pool's free slots to queued tasks. False if one that could start may be left beside a
// free slot, for want of time or of a node's answer.
bool start_queued_tasks(State& state, Pool& pool);

// What the scheduler has for a task: a slot and a place, or with no slot, room in the queue.
struct Opening {
  Slot slot;
  Placement placement;
};

// Core, queue, max, for a new or due task that has its lane. Nothing if the pool is saturated.
std::optional<Opening> offer(State& state, Pool& pool, const Task& task);
// Starts or queues the task, which is QUEUED by now.
void take_opening(State& state, Task& task, Opening opening);

}  // namespace poold::engine
