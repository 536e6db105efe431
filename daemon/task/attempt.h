#pragma once

#include "exec/executor.h"
#include "task/state.h"

// One run of a task, from the worker that takes it to the decision to retry it or end it.
namespace poold::task {

// Runs the task's next attempt, or if it is RUNNING already, sees that attempt to its end. The
// job's tag is the task's id.
Job job_for(Engine& engine, const TaskPtr& task);

// Asks a RUNNING task to stop.
void interrupt(Task& task, exec::StopCause cause);

// Ends the RUNNING attempt with this report.
void conclude(State& state, const TaskPtr& task, const v1::TaskSpec& spec, exec::Report report);

// Throws a Refusal.
exec::Executor& find_handler(const Setup& setup, const std::string& name);

}  // namespace poold::task
