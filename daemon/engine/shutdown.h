#pragma once

#include <span>

#include "engine/state.h"

// The ways to stop pools, and to start and stop the daemon.
namespace poold::engine {

void shut_down(State& state, std::span<Pool* const> pools);
// The sweep cancels their tasks. Its waiter may be set beforehand.
void shut_down_now(State& state, std::span<Pool* const> pools, const SweepPtr& sweep);
// Terminates a pool that is shut down, if it has nothing left to run.
void finish_drain_if_done(State& state, Pool& pool);

// Lets the pools start tasks.
void begin_serving(State& state);
// Keeps calls of warm workers in their queues from now on, and goes on with all else.
void hold_worker_calls(State& state);
// Starts nothing more, and leaves durable tasks as they are for the next server.
void freeze(State& state, Phase phase);

}  // namespace poold::engine
