#pragma once

#include "engine/state.h"

// Finds a node with room for a task, and keeps count of what attempts take there.
//
// Nodes are tried in the order in which they last gained room, the latest first. So work is packed,
// and a lane that found none has only to look at those that have gained some since.
namespace poold::engine {

struct Placement {
  explicit operator bool() const { return node != nullptr; }

  Node* node = nullptr;
  model::Grants grants;
};

// Null unless the node serves the pool.
const ServedPool* served_pool(const Pool& pool, const Node& node);
ServedPool* served_pool(Pool& pool, Node& node);
// Of a task's latest attempt, while that runs.
Node& node_of(State& state, const Task& task);

// Whether the node would take a task of the lane now, were it idle.
bool would_take(const State& state, const Pool& pool, const Node& node, const Lane& lane);
bool has_slot_for(const Pool& pool, const Node& node);

// For a task that is not queued. Under caller_runs it needs no slot of the pool.
Placement place_newcomer(State& state, const Pool& pool, const Task& task, bool on_caller);
// For the front of a lane. If it has to wait for resources, it may earmark them.
Placement place_front(State& state, Task& task);
// Whether place_front() has failed for the lane, and nothing has changed since.
inline bool is_known_to_wait(const State& state, const Lane& lane) {
  return lane.checked_at == state.room_clock && lane.examined == lane.rank.id;
}
// Whether a node that has gained room since then has the lane's needs free.
bool may_fit_by_now(const State& state, const Lane& lane);
void note_that_it_waits(State& state, Pool& pool, Lane& lane);

// For a task whose latest attempt has just started, or stopped.
void occupy(const Task& task, Node& node);
void vacate(State& state, const Task& task, Node& node);
// Whatever may let the node take a task that it could not calls this.
void gain_room(State& state, Node& node);
void unlist(State& state, Node& node);

}  // namespace poold::engine
