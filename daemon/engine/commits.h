#pragma once

#include "engine/state.h"
#include "store/store.h"

// What follows from a commit. Whoever drives the engine takes one from Journal::begin() when it is
// due, gives it to the store, and brings the result here.
namespace poold::engine {

// Committed: releases the receipts, starts and ends that waited for it.
// Refused or fenced: withdraws the tasks that were never stored, and keeps the other changes for
// the next commit.
// Unknown: the same commit is to be given to the store again. Receipts go on waiting, and the rest
// are told that nothing is stored yet.
void on_commit_result(State& state, Commit& commit, const store::CommitResult& result);

// False, and the waiter is not used, if everything is stored already.
bool await_commit(State& state, std::shared_ptr<CommitWaiter> waiter);

}  // namespace poold::engine
