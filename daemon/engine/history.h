#pragma once

#include <span>

#include "engine/state.h"

// What is kept of ended tasks in memory, and what must not be pruned anywhere.
namespace poold::engine {

// For a task that is not durable and has ended.
void remember(State& state, Task& task);
// Also applies the age limit, and looks again at tasks that were pinned. Call it now and then.
void review_history(State& state);
// Takes these tasks, whose ids must rise, out of the history unless they are pinned. Returns how
// many.
std::size_t evict_early(State& state, std::span<const TaskId> ids);
// Takes an ended task out of memory.
void forget(State& state, Task& task);
// The store answers for the task's claim from now on, or nobody does.
void release_claim(State& state, Task& task);

void pin(State& state, std::span<const TaskId> ids);
void unpin(State& state, std::span<const TaskId> ids);
// Lets the store prune the task, unless it is pinned. From then on it counts as gone, so that
// nobody reads half of its output.
bool allow_pruning(State& state, TaskId id);

}  // namespace poold::engine
