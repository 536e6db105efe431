#pragma once

#include "engine/state.h"
#include "model/remote.h"

// A remote node's comings and goings.
//
// Each heartbeat that is answered gives the node a lease, at whose end it kills the work that could
// be retried. The node counts the lease from when it sent the heartbeat, and the server from when
// it heard it. The server gives a node's attempts up only once the lease and the kill are over, so
// a retry never overlaps the attempt before it.
namespace poold::engine {

// For a greeting that is valid. Throws a Refusal, and then has changed nothing.
void join(State& state, model::Greeting greeting, const LinkPtr& link);

// Null if the link is cut.
Node* node_on(State& state, const Link& link);
// Returns the lease.
Duration on_heartbeat(State& state, Node& node, bool is_leaving);
// Null unless the node has been told to run that attempt, and it has not ended.
Task* attempt_on(State& state, const Node& node, model::AttemptId id);
void on_report(State& state, Node& node, model::RemoteReport& report);
void disconnect(State& state, Node& node);

void fire_node_timers(State& state);

// For recovery. A node that may be there gets a whole lease, counted from now.
void restore_node(State& state, const std::string& name, const std::string& bytes);

}  // namespace poold::engine
