#pragma once

#include "engine/placement.h"
#include "engine/state.h"
#include "model/remote.h"

// The nodes as a whole: what they offer, how large that makes the pools, and what an admin can do
// to them. Functions that can refuse throw a Refusal, and then have changed nothing.
namespace poold::engine {

// The server's own machine is a node only if it works.
void for_each_node(auto& state, auto visit) {
  if (state.local.works) visit(state.local);
  for (auto& [name, node] : state.nodes) visit(node);
}

void for_each_node_of(auto& state, const Pool& pool, auto visit) {
  for_each_node(state, [&](auto& node) {
    if (served_pool(pool, node) != nullptr) visit(node);
  });
}

// Takes what the settings say of the server's own machine.
void configure_local_node(State& state);
// With a shared store, records that machine as a node, which is what it will be to the next leader.
void store_leader(State& state);
void require_room_for_resources(const State& state, const v1::Node& offer);
// For an offer that is valid. The node's running attempts keep what they have.
void take_offer(State& state, Node& node, v1::Node offer);

// Gives the scheduler its settings. A pool whose size was never set has a worker for each slot that
// serves it. The server's own machine takes what the remote slots leave of `max`, and at least a
// task for each CPU, unless it has slots of its own.
void resize_pool(State& state, Pool& pool);
// For step(): brings the pools up to date if `has_fleet_changed`.
void review_fleet(State& state);

Node& find_node(State& state, const std::string& name);
void set_drained(State& state, Node& node, bool is_drained);
void remove_node(State& state, Node& node);
// At limits.max_nodes, forgets the node that has been stopped or lost for longest, unless it is
// drained. Containers come and go under ever new names.
void make_room_for_node(State& state, const std::string& name);
void store_node(State& state, const Node& node);

v1::NodeState state_of(const Node& node);
// Whether its slots and resources are part of the fleet's.
inline bool is_counted(const Node& node) { return node.is_open() || node.running > 0; }

}  // namespace poold::engine
