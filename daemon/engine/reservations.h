#pragma once

#include "engine/state.h"

// While a pool's attempts are short, its node is given the next few tasks in advance, and begins
// one the moment that a slot frees. That hides the sync of its start, and lets ends come back in
// batches. A reserved task is still QUEUED. Whatever would change its fate first recalls it.
//
// This file keeps the books, and dispatch.cc chooses what to reserve.
namespace poold::engine {

// If no attempt ends for this long, the pool's reservations are recalled.
inline constexpr Duration kReservationHorizon = std::chrono::milliseconds(100);

void note_run_time(State& state, Pool& pool, Duration run_time);
// Whether a slot that frees always goes to the front of the queue, on the server's own machine.
bool may_reserve(const State& state, const Pool& pool);
// How many reservations the pool has a use for, at no more than `per_slot` for each worker.
std::size_t reservations_wanted(const State& state, const Pool& pool, std::size_t per_slot);

// Puts the reserved tasks back in the queue: at once, or when the node has answered.
void recall(State& state, Pool& pool);
void on_report(State& state, const model::report::Recalled& recalled);

}  // namespace poold::engine
