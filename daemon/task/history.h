#pragma once

#include <span>

#include "task/state.h"

// What is kept of ended tasks in memory, and what must not be pruned anywhere.
namespace poold::task {

// For a task that is not durable and has ended.
void remember(State& state, const TaskPtr& task);
// `thoroughly` also applies the age limit, and looks again at tasks that were pinned.
void trim_history(State& state, bool thoroughly);

void pin(State& state, std::span<const TaskId> ids);
void unpin(State& state, std::span<const TaskId> ids);
// Takes the lock, as does the end of the result.
Cleanup hold_pins(Engine& engine, std::vector<TaskId> ids);

}  // namespace poold::task
