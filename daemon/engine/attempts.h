#pragma once

#include <string>

#include "engine/placement.h"
#include "engine/state.h"

// One run of a task, from the slot that it gets to the decision to retry it or end it.
namespace poold::engine {

// The id of the process that an attempt lasts no longer than: the keeper, or for a call the server.
std::uint64_t holder_on(const Node& node, const Task& task);

// Whether the store must know of a start beforehand, so that nothing runs twice.
bool needs_start_record(const State& state, const Task& task);
// Whether the node may hear of the task before its latest change is stored.
bool may_run_unstored(const State& state, const Task& task);

// Whether its next attempt must run under the node's lease, as it may be retried in the node's
// absence. With a shared store that holds for the server's own machine too.
bool needs_lease(const State& state, const Node& node, const Task& task);

// Makes a QUEUED task RUNNING, and tells the node as soon as the store allows. Without a slot, it
// runs on the caller.
void start_attempt(State& state, Task& task, Slot slot, Placement placement);
// For an attempt whose start is stored. The first is for one that its node does not have: it fails
// it if its pool may not run it, and puts it back in the queue if a remote node no longer can.
void launch_attempt(State& state, Task& task, bool is_ahead_of_store = false);
void send_to_node(State& state, Task& task, bool is_ahead_of_store = false);
// For the RUNNING attempt of an earlier server: takes it up, or ends it without giving it a slot.
void adopt_attempt(State& state, Task& task);
void give_up_attempt(State& state, Task& task, model::report::Ended ended);

// For an attempt that its node will never report.
void end_lost_attempt(State& state, Task& task, model::Outcome outcome);
// Has the node forget the attempt once all that is noted so far has been stored.
void release_when_stored(State& state, Node& node, model::AttemptId id);

// Asks a RUNNING task to stop. It ends at once if its node has not heard of it.
void interrupt(State& state, Task& task, StopCause cause);

void on_report(State& state, model::report::Ended& ended);
void on_report(State& state, const model::report::Progressed& progressed);
void on_report(State& state, const model::report::Declined& declined);
void on_report(State& state, const model::report::Ready& ready, Node& node);

}  // namespace poold::engine
