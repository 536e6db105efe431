#pragma once

#include "engine/state.h"

// Cancels, shutdown-now and waits by filter, in slices; see Sweep.
namespace poold::engine {

// It covers the tasks that exist now. Its waiter is woken when it is done.
void begin_sweep(State& state, SweepPtr sweep);
// As far as this step may.
void advance_sweeps(State& state);

// Whether a sweep is going to end this task, which must therefore stay as it is.
bool is_doomed(const State& state, const Task& task);
// Ends such a task now, out of turn.
void end_doomed(State& state, Task& task);

}  // namespace poold::engine
