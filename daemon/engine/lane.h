#pragma once

#include <absl/container/btree_map.h>

#include <memory>
#include <vector>

#include "engine/inventory.h"
#include "engine/ready_queue.h"
#include "poold/v1/error.pb.h"

namespace poold::engine {

// Tells a pool's lanes, keys and shares apart, in an order that a seed can reproduce.
using Serial = std::uint64_t;

// A queued task's place among the others. The lesser starts first.
struct Rank {
  static Rank of(const Task& task) { return {task.priority, task.queued_at, task.id}; }

  bool is_older_than(const Rank& other) const {
    return queued_at != other.queued_at ? queued_at < other.queued_at : id < other.id;
  }
  bool operator<(const Rank& other) const {
    return priority != other.priority ? priority > other.priority : is_older_than(other);
  }

  std::int32_t priority = 0;
  Time queued_at;
  TaskId id = 0;
};

// Under fair share, an owner's place among the others. The lesser goes first.
struct Standing {
  double share = 0;
  std::uint64_t latest_start = 0;

  bool operator==(const Standing&) const = default;
  bool operator<(const Standing& other) const {
    return share != other.share ? share < other.share : latest_start < other.latest_start;
  }
};

// What one owner has of a pool.
struct Share {
  Serial serial = 0;
  std::vector<Lane*> lanes;
  std::uint64_t unfinished = 0;
  std::uint64_t running = 0;
  std::vector<Amount> granted;  // By ResourceId.
  std::uint64_t latest_start = 0;
  Standing standing;  // The same for all owners, unless the pool has fair share.
};

// A pool's unfinished tasks that have the same owner, handler and shape, and a similar timeout. If
// no node has room for the first of them, none has for the rest. So a decision looks at lanes, and
// never goes through the tasks that wait.
struct Lane {
  // The queued task that is next, apart from the parked ones; null if there is none.
  Task* front() const {
    Task* first = queue.front();
    if (returned.empty()) return first;
    return first != nullptr && Rank::of(*first) < returned.begin()->first
               ? first
               : returned.begin()->second;
  }

  // For placement.h. No node that last gained room by `checked_at` can take the task `examined`.
  std::uint64_t checked_at = 0;
  TaskId examined = 0;
  ResourceSet resources = 0;  // Those of `needs`.
  bool has_timeout = false;
  bool is_earmarked = false;

  // For TaskQueue. The first three are the front's, as of when the lane was last put in order.
  bool is_ready = false;
  Rank rank;
  Standing standing;
  ReadyQueue queue;
  absl::btree_map<Rank, Task*> returned;  // From a reservation, a node or their key.

  Pool* pool = nullptr;
  Serial serial = 0;
  std::shared_ptr<const model::Spec::Shared> spec;  // Of the task that it was made for.
  Share* share = nullptr;
  std::uint64_t unfinished = 0;

  // What follows from the configuration; see lanes.h.
  Amounts amounts;  // With the defaults.
  Needs needs;      // Those that any node has heard of.
  std::size_t warm_user = 0;
  bool runs_locally = false;
  std::shared_ptr<const v1::Error> refusal;         // Why no such task is admitted.
  std::shared_ptr<const std::string> lack_of_node;  // See explain.h. Null until it is asked for.
};

inline Pool* Task::pool() const { return lane != nullptr ? lane->pool : nullptr; }

// Hashes and compares specs by the lane that they belong in.
struct SameLane {
  std::size_t operator()(const model::Spec::Shared* spec) const;
  bool operator()(const model::Spec::Shared* a, const model::Spec::Shared* b) const;
};

}  // namespace poold::engine
