#pragma once

#include "engine/state.h"

// Decides what becomes of submitted specs: core, queue, max, then the pool's policy.
namespace poold::engine {

// Takes the claims that the drafts ask for. Only after this may the store be asked about them.
void claim_drafts(State& state, Submission& submission);

// Admits the drafts in order. Where one has to wait (for room, for the store to catch up, or
// because the one before runs on the caller), the rest follow by themselves later.
void submit(State& state, const SubmissionPtr& submission);
// Admits no more of its drafts.
void abandon(State& state, Submission& submission);

// These two go on with submissions that had to wait, as far as this step may. The second returns
// whether it admitted anything.
void resume_submissions(State& state);
bool admit_from_wait_queue(State& state, Pool& pool);

void deliver(State& state, const MailboxPtr& mailbox, Receipt receipt, Task* task);

}  // namespace poold::engine
