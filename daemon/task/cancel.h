#pragma once

#include <span>
#include <string>

#include "task/state.h"

namespace poold::task {

// Ends the WAITING and QUEUED ones among `tasks` in this state.
void end_unstarted(State& state, std::span<const TaskPtr> tasks, v1::TaskState final_state,
                   const std::string& reason);

// Also interrupts the running ones. Returns the ids of those that had not ended already.
std::vector<TaskId> cancel(State& state, std::span<const TaskPtr> tasks);

// Takes back tasks that could not be stored, as if they had been refused.
void withdraw(State& state, std::span<const TaskPtr> tasks);

}  // namespace poold::task
