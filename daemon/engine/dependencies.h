#pragma once

#include <span>

#include "engine/state.h"

// What keeps a task WAITING: a hold, a delay or back-off, and its dependencies.
namespace poold::engine {

inline constexpr std::string_view kWaitingForRoom = "waiting for room in its pool";

std::string_view reason_to_wait(bool has_delay, bool has_dependencies);

// Pins them. The first `must_succeed` of them cancel the task if they do not.
void set_dependencies(State& state, Task& task, std::vector<TaskId> ids,
                      std::uint32_t must_succeed);

// Holds a WAITING task back for the delay, its hold if it has one, and those dependencies that have
// not ended.
void hold_back(State& state, Task& task, Duration delay, std::span<const TaskPtr> dependencies);
// One of them is out of the way.
void clear_obstacle(State& state, Task& task);

// Ends a WAITING or QUEUED task like this, unless a dependency has failed it already. Retrying that
// dependency is then to renew it too.
void end_unstarted(State& state, Task& task, v1::TaskState final_state, const std::string& reason);

// Frees or cancels the dependents of ended tasks, as many as this step may. What a crash cuts
// short, recovery finds again from the dependencies' stored states.
void release_dependents(State& state);

}  // namespace poold::engine
