#pragma once

#include <span>
#include <string>

#include "task/state.h"

// A task's changes of state:
//
//   WAITING --due, and room--> QUEUED --a worker--> RUNNING --> a final state
//      ^                                               |
//      +------------------ a retry --------------------+
//
// WAITING and QUEUED tasks can also end at once. A durable task's end is published when it has
// been stored.
namespace poold::task {

// Makes the task one of the pool's unfinished tasks. It must have its id and state.
void enrol(State& state, Pool& pool, const TaskPtr& task);

void set_state(State& state, const TaskPtr& task, v1::TaskState next);
void set_on_caller(State& state, Task& task, bool on_caller);

// Holds a WAITING task back for the delay and for those dependencies that have not succeeded.
void hold_back(State& state, const TaskPtr& task, Duration delay,
               std::span<const TaskPtr> dependencies);

// Gives the task its final state, and lets its dependents start or cancels them.
void end(State& state, const TaskPtr& task, v1::TaskState final_state, std::string reason);

// Tells the watchers of a task that has ended.
void publish(State& state, const TaskPtr& task);
void drop_claim(Task& task);

// The inbox gets the task when its end is published.
void watch(State& state, const TaskPtr& task, const InboxPtr& inbox);
void announce_attempt(State& state, const Task& task);

}  // namespace poold::task
