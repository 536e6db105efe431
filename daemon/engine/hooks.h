#pragma once

#include "engine/state.h"

// What is owed to the file's hooks. A task's end and the debt for it are stored in one commit, and
// the debt is erased only after the hook has succeeded, so each end is delivered at least once. The
// task is pinned meanwhile. A hook has one run at a time, which is not a task and holds no slot.
namespace poold::engine {

inline constexpr std::size_t kMostDebtsOfHook = 10'000;
inline constexpr std::uint64_t kMostBytesHeldByHook = 64 << 20;

// After a reload: the hooks that the settings lack go, and their debts too.
void drop_removed_hooks(State& state);
// Takes up a stored debt. Throws a StoreError if its name is damaged.
void restore_debt(State& state, const std::string& record_name);

// For a task that has just ended, then for when that may be told, or else for when it is withdrawn.
void owe_to_hooks(State& state, const Task& task);
void queue_for_hooks(State& state, const Task& task);
void withdraw_from_hooks(State& state, const Task& task);

// `failure` is empty if the run succeeded. Returns false if the task is given up.
bool on_hook_ended(State& state, const HookRun& run, const std::string& failure);
// Whether any hook is running, or could be.
bool are_hooks_busy(const State& state);

// These two are for step().
void start_hooks(State& state);
Time next_look_at_hooks(const State& state);

}  // namespace poold::engine
