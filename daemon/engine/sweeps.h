#pragma once

#include "engine/state.h"

// Cancels, edits, shutdown-now and waits by filter, in slices; see Sweep.
namespace poold::engine {

// It covers the tasks that exist now. Its waiter is woken when it is done.
void begin_sweep(State& state, SweepPtr sweep);
// As far as this step may.
void advance_sweeps(State& state);

// Whether a sweep is going to end or edit this task, which must stay as it is until then.
bool awaits_sweep(const State& state, const Task& task);
// For such a task that is in the way. True if it has ended. Otherwise it is soon to be edited, and
// its pool is then looked at again.
bool sweep_out_of_turn(State& state, Task& task);

}  // namespace poold::engine
