#pragma once

#include "engine/state.h"
#include "poold/v1/task_service.pb.h"

// Why a task has not started.
namespace poold::engine {

// Without the position, which takes a walk through the tasks.
v1::ExplainTaskResponse explain(State& state, const Task& task);

// For a task that has not started: what follows "task N " if no open node could run it even when
// idle, or else null. It is worked out once for each lane and change of the fleet.
std::shared_ptr<const std::string> lack_of_node(State& state, const Task& task);

// For two QUEUED tasks of one pool. Under fair share, only one owner's tasks have an order.
bool is_ahead_of(const Task& other, const Task& task);

}  // namespace poold::engine
