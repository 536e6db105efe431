#pragma once

#include "engine/state.h"

// The backlogs of the file's hooks. A task's end and its pending delivery are stored in one commit,
// and the delivery is erased only after the hook has succeeded, so each end is delivered at least
// once. The task is pinned meanwhile. A hook has one run at a time, which is not a task and holds
// no slot.
namespace poold::engine {

inline constexpr std::size_t kLongestHookBacklog = 10'000;
inline constexpr std::uint64_t kMostBytesHeldByHook = 64 << 20;

// After a reload: the hooks that the settings lack go, and their backlogs too.
void drop_removed_hooks(State& state);
// Takes up a stored delivery. Throws a StoreError if its name is damaged.
void restore_delivery(State& state, const std::string& record_name);

// For a task that has just ended. No hook runs for it until queue_for_hooks().
void add_to_hook_backlogs(State& state, const Task& task);
// Once the store can no longer refuse the task.
void queue_for_hooks(State& state, const Task& task);
// If it does refuse it.
void withdraw_from_hooks(State& state, const Task& task);

// `failure` is empty if the run succeeded. Returns false if the task is given up.
bool on_hook_ended(State& state, const HookRun& run, const std::string& failure);
// Whether any hook is running, or could be.
bool are_hooks_busy(const State& state);

// These two are for step().
void start_hooks(State& state);
Time next_look_at_hooks(const State& state);

}  // namespace poold::engine
