#pragma once

#include <string>

#include "engine/state.h"

// One run of a task, from the slot that it gets to the decision to retry it or end it.
namespace poold::engine {

// Why the pool, as it is configured now, cannot run such a task. Nothing if it can.
std::optional<v1::Error> why_not_runnable(const State& state, const Pool& pool, const Task& task);
// Whether the task has to stay in the queue for now, because its handler is unavailable.
bool is_held_up(const State& state, const Pool& pool, const Task& task);
// Whether the store must know of a start beforehand, so that nothing runs twice.
bool needs_start_record(const State& state, const Task& task);
// Whether the node may hear of the task before its latest change is stored.
bool may_run_unstored(const State& state, const Task& task);

// Makes a QUEUED task RUNNING, and tells the node as soon as the store allows. Without a slot, it
// runs on the caller.
void start_attempt(State& state, Task& task, Slot slot);
// For an attempt whose start is stored. The first fails it if its pool may not run it.
void launch_attempt(State& state, Task& task, bool is_ahead_of_store = false);
void send_to_node(State& state, Task& task, bool is_ahead_of_store = false);
// For the RUNNING attempt of an earlier server: takes it up, or ends it without giving it a slot.
void adopt_attempt(State& state, Task& task);
void give_up_attempt(State& state, Task& task, model::report::Ended ended);

// Asks a RUNNING task to stop. It ends at once if its node has not heard of it.
void interrupt(State& state, Task& task, StopCause cause);

void on_report(State& state, model::report::Ended& ended);
void on_report(State& state, const model::report::Declined& declined);

}  // namespace poold::engine
