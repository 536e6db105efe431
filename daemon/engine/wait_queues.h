#pragma once

#include "engine/state.h"

// Where submissions wait for room, in order of arrival. One that lacks room in the pool's queue
// waits in its wait queue, behind the due tasks. One that is over its key's or its owner's part
// waits at the gate of that key or share, so that it holds up nobody else.
namespace poold::engine {

inline constexpr Serial kNoGate = 0;

void wait_at(State& state, Pool& pool, Serial gate, const SubmissionPtr& submission);
// Does nothing if it is not waiting.
void stop_waiting(State& state, Submission& submission);

// Those who wait there are looked at again.
void open_gate(State& state, Pool& pool, Serial gate);
void open_all_gates(State& state, Pool& pool);
void empty_wait_queue(State& state, Pool& pool);

}  // namespace poold::engine
