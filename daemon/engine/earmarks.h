#pragma once

#include "engine/state.h"

// Why nobody starves. For each resource, the first task of a pool that waits for it earmarks all
// that it needs on one node, and a place under its key. State::earmarks is in order of precedence.
// A task keeps off what those before it have earmarked, unless its timeout shows that it will be
// gone by the time that the running tasks' timeouts promise them.
namespace poold::engine {

// What the task, which is at the front of its lane or new, may use of the node's resources.
Inventory::Levels levels_for(State& state, const Pool& pool, const Task& task, const Node& node);
// The first earmark that keeps the task off any of these resources of the node. Null if none does.
const Earmark* earmark_against(const State& state, const Pool& pool, const Task& task,
                               const Node& node, ResourceSet resources);
// How many places under the task's key are kept for others, and not for a lower priority.
std::size_t places_kept_from(const State& state, const Task& task, const Key& key);
// Whether its key, which may be null, is throttled once those are counted.
bool must_wait_for(const State& state, const Pool& pool, const Task& task, const Key* key);
// For a lane with an earmark: the resources that it waits for, and those of them that it leaves
// nothing of for the pool's later tasks on its node.
ResourceSet awaited_by(const State& state, const Lane& lane);
ResourceSet exhausted_by(State& state, const Lane& lane);

// For the front of a lane, which fits none of these nodes. Earmarks on the one where it lacks
// least, unless an earlier task of its pool waits for the same.
void earmark(State& state, Task& task, std::span<Node* const> nodes);
// Does nothing if the task has none.
void drop_earmark(State& state, const Task& task);
// Drops those whose task is no longer the front of its lane. After a change of the pool or the
// fleet, also those that could not start on their node.
void review_earmarks(State& state, Pool& pool, bool has_changed);

}  // namespace poold::engine
