#pragma once

#include <string>

#include "engine/state.h"

// A task's changes of state:
//
//   WAITING --due, and room--> QUEUED --a slot--> RUNNING --> a final state
//      ^                                             |
//      +----------------- a retry -------------------+
//
// WAITING and QUEUED tasks can also end at once, and an edit can make a QUEUED task WAITING. A
// durable task's end is published when it has been stored.
namespace poold::engine {

// Makes the task one of the pool's unfinished tasks. It must have its id and state.
void add_task(State& state, Pool& pool, Task& task);
// For an edit: takes the task out of its pool's lists and counts, and has a pool count it again.
void leave_pool(State& state, Task& task);
void join_pool(State& state, Pool& pool, Task& task);
void set_state(State& state, Task& task, v1::TaskState next);

// Until it ends or is released, the task is what its owner gets for submitting that unique text.
void hold_unique(State& state, Task& task, std::string text);
void release_unique(State& state, Task& task);

// step() comes back to the task then. A task has one timer.
void set_timer(State& state, Task& task, Time deadline);
void cancel_timer(State& state, Task& task);

// Gives the task its final state. It must hold no slot, and not be reserved at the node. The
// caller must keep it alive to use it afterwards.
void finish(State& state, Task& task, v1::TaskState final_state, std::string reason);
// For an end that is stored, or never will be: publishes it, and lets a durable task leave memory.
// A cascade of cancels is made in slices, so its ends wait until it is whole.
void announce_end(State& state, Task& task);
// Tells the watchers of a task that has ended.
void publish(State& state, Task& task);

// The mailbox gets the task when its end is published.
void watch(State& state, Task& task, const MailboxPtr& mailbox, bool is_awaited = false);
// Wakes the watchers who follow its output.
void announce_attempt(State& state, const Task& task);

}  // namespace poold::engine
