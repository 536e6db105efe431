#pragma once

#include "task/state.h"
#include "task/submission.h"

// Decides what becomes of submitted specs: core, queue, max, then the pool's policy.
namespace poold::task {

// Admits the drafts in order. Where one has to wait, for room or because the one before runs on
// the caller, the rest follow by themselves later, unless the inbox is closed by then.
void submit(State& state, const std::shared_ptr<Submission>& submission);

// Returns the pool that the next draft must wait for, if any. In `turn`, nobody is ahead of it.
Pool* admit_some(State& state, const std::shared_ptr<Submission>& submission, const Pool* turn);

// Throws a Refusal if such a command must not run under these terms.
void check_command_allowed(const Terms& terms, const Task& task);

}  // namespace poold::task
