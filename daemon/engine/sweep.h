#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_set.h>

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "engine/mailbox.h"

namespace poold::engine {

// Throws a Refusal if the owner may not have a task with this spec, which lacks its data.
using RightsCheck = std::function<void(const model::Owner&, const v1::TaskSpec&)>;

// What a sweep that edits has besides.
struct Editing {
  static constexpr std::size_t kMostRefusalsKept = 100;

  v1::TaskEdit edit;
  RightsCheck check_rights;

  // Tasks that would start before the cursor reaches them, and so go first; and those that have.
  absl::btree_set<TaskId> urgent;
  absl::flat_hash_set<TaskId> taken_early;

  // For any thread once the sweep is done.
  std::uint64_t refused_count = 0;
  std::vector<std::pair<TaskId, v1::Error>> refusals;
};

// Ends, edits or watches a selection of the unfinished tasks. It goes through them in slices, by
// rising id, but acts as if all at once: no selected task starts, or ends unseen, before it is
// reached.
struct Sweep : Waiter {
  bool is_ahead(const Task& task) const {
    return task.id > cursor && task.id <= last &&
           !(editing && editing->taken_early.contains(task.id));
  }

  // Not called again once it is done.
  std::function<bool(const Task&)> selects;
  std::vector<TaskId> only;  // Sorted. If there are any, it looks at no others.

  // Either this gets the end of each task,
  MailboxPtr watcher;
  // or those that have not started are edited,
  std::unique_ptr<Editing> editing;
  // or those that have not started end like this, and the running ones are stopped for this cause.
  v1::TaskState final_state = v1::TASK_STATE_CANCELLED;
  std::string reason;
  StopCause stop_cause = StopCause::kNone;
  std::vector<std::string> queues;  // Pools whose queues it takes first, in their order.

  TaskId cursor = 0;
  TaskId last = 0;
  bool has_met_running = false;

  // For any thread once it is done: what it took from `queues`, and the rest, in no order.
  std::atomic<bool> is_done{false};
  std::vector<TaskId> from_queues;
  std::vector<TaskId> others;
};

using SweepPtr = std::shared_ptr<Sweep>;

}  // namespace poold::engine
