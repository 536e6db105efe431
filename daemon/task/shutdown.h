#pragma once

#include <span>
#include <string>

#include "task/state.h"

// The ways to stop pools, and the daemon.
namespace poold::task {

void shut_down(State& state, std::span<Pool* const> pools);
// Returns what it cancelled: the queued tasks in queue order, then the waiting ones.
std::vector<TaskId> shut_down_now(State& state, std::span<Pool* const> pools);

// Call it whenever a pool has fewer tasks to run.
void finish_drain_if_done(State& state, Pool& pool);
// For a pool whose last thread has left.
void note_termination(State& state, const std::string& name);
// Wakes the termination watchers, and ends the daemon if that was asked for and is due.
void announce_termination(State& state);

// Starts nothing more, and leaves durable tasks as they are for the next server.
void freeze(State& state, Phase phase);
std::vector<TaskPtr> running_tasks(const State& state);

}  // namespace poold::task
