#pragma once

#include <absl/container/btree_map.h>

#include <array>
#include <tuple>
#include <vector>

#include "engine/lane.h"

namespace poold::engine {

// A pool's queued tasks, lane by lane. A task that reaches the front of its lane while its key is
// throttled is parked, and those behind it pass.
class TaskQueue {
 public:
  std::size_t size() const { return size_; }
  // Those that have a front, in the order in which they get a slot. Any change here reorders them.
  const std::vector<Lane*>& lanes() const { return lanes_; }
  // These three return null if there is none. The first passes over parked tasks.
  Task* next() const { return lanes_.empty() ? nullptr : lanes_.front()->front(); }
  Task* first() const;
  // The oldest evictable task of the lowest priority that has one.
  Task* first_to_evict() const;
  // The earliest `queued_at`, or the latest time there is.
  Time earliest_arrival() const;

  void push(Task& task);
  // For a task that has been at the front before.
  void put_back(Task& task);
  void remove(Task& task);

  void park(Task& task, Serial key);
  bool has_parked(Serial key) const;
  // Returns the key's first parked task of each lane to that lane.
  void unpark_some(Serial key);

  // For a lane whose owner's standing has changed.
  void reorder(Lane& lane);

 private:
  using Parking = std::tuple<Serial, Serial, Rank>;  // By key, then by lane.
  struct Aside {
    Task* task;
    Serial key;  // If it is parked.
  };
  using Asides = absl::btree_map<Rank, Aside>;

  Task* first_aside_to_evict() const;

  std::size_t size_ = 0;
  std::vector<Lane*> lanes_;
  absl::btree_map<Parking, Task*> parked_;
  std::array<Asides, 2> aside_;  // The parked and the returned tasks, by Task::evictable.
};

}  // namespace poold::engine
