#pragma once

#include <span>

#include "engine/state.h"

namespace poold::engine {

void on_reports(State& state, std::span<model::Report> reports);

// Does what follows from the events since the last step, and from the time: fires timers, moves
// sweeps and dependents along, and hands out free slots and room. No other function has to.
//
// It deals with a bounded number of tasks. Returns when it should be called again if nothing else
// happens, which is `now` if work is left. It must also be called when a full journal begins a
// commit.
std::optional<Time> step(State& state);

}  // namespace poold::engine
