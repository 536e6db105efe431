#pragma once

#include "engine/state.h"

// A node may have an end time, as when it is a job of a batch system. It is given only the tasks
// that will be over by then.
namespace poold::engine {

// The node need not have joined yet. Nothing means that it has no end.
void set_end_time(State& state, const std::string& node, std::optional<model::WallTime> end);

// Up to whole seconds, and by at most a sixteenth beyond that. The tasks of a lane agree in this.
std::chrono::seconds rounded_timeout(Duration timeout);

// How long a node must have left to take a task of the lane: its timeout, if any, and the kill.
Duration time_needed(const State& state, const Pool& pool, const Lane& lane);
// Nothing if the node has no end.
std::optional<Duration> time_left(const State& state, const Node& node);
bool has_time_for(const State& state, const Pool& pool, const Node& node, const Lane& lane);

}  // namespace poold::engine
