#pragma once

#include <atomic>
#include <list>
#include <memory>

#include "engine/claims.h"
#include "engine/mailbox.h"
#include "model/caller.h"

namespace poold::engine {

// One spec on its way to being a task.
struct Draft {
  TaskPtr task;  // Not yet with an id. Null if the spec was refused.
  std::shared_ptr<const v1::Error> error;
  Duration delay{};
  model::WallTime not_before = 0;
  std::string unique;
  std::vector<TaskId> after;  // With those of after_end; see Links::must_succeed.
  std::uint32_t must_succeed = 0;
  std::vector<TaskPtr> unmet;  // Those of `after` that were in the way when they were looked up.

  bool wait_for_room = false;
  bool wait_for_result = false;
  bool leaves_pool_to_handler = false;  // Its spec named none.

  Claim* claim = nullptr;
  TaskPtr original;              // The stored task with the same claim.
  bool is_wanted_again = false;  // A renewal that is to be made even if there is one.
};

// The specs of one request. One thread prepares it, and from submit() on it is part of the
// engine's state.
struct Submission {
  // Adds the draft of a valid spec, and takes the fields that it needs out of that.
  Draft& add(v1::TaskSpec& spec, const model::Owner& owner);

  MailboxPtr mailbox;  // Gets one Receipt for each draft.
  std::uint64_t first_index = 0;
  // For the drafts that are added from now on.
  bool wait_for_room = false;
  bool wait_for_result = false;
  std::vector<Draft> drafts;
  std::uint64_t bytes = 0;

  std::size_t next = 0;
  // Where it waits: at that gate of the pool, or with none in its wait queue.
  Pool* waits_at = nullptr;
  std::uint64_t gate = 0;
  std::list<std::shared_ptr<Submission>>::iterator place;

  // For any thread: every draft has been decided, and then the id that the last one got, or zero.
  std::atomic<bool> is_decided{false};
  TaskId last_id = 0;
};

using SubmissionPtr = std::shared_ptr<Submission>;

}  // namespace poold::engine
