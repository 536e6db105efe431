#pragma once

#include "engine/state.h"

// Asking the nodes to replace a handler's warm workers, and gathering their answers.
namespace poold::engine {

// Throws a Refusal, and then has changed nothing.
void begin_roll(State& state, const std::string& handler, const RollPtr& roll);
void on_report(State& state, const model::report::Rolled& rolled, Node& node);
// For a node whose link is cut, as neither orders nor reports are sent again.
void fail_rolls(State& state, Node& node);

}  // namespace poold::engine
