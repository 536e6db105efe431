#pragma once

#include <absl/container/flat_hash_map.h>

#include "service/task_counter.h"

namespace poold::service {

// One GroupTasks call. It goes from the newest task to the oldest. Not thread-safe.
class Grouping {
 public:
  // Throws a Refusal.
  Grouping(TaskCounter::Parts parts, const Caller& caller, const v1::GroupTasksRequest& request);

  // Does a fair amount of work, and returns whether there is more. Blocks.
  bool count_some();
  v1::GroupTasksResponse response() const;

 private:
  struct Group {
    std::uint64_t count = 0;
    store::StateCounts states{};
    model::WallTime first_time = INT64_MAX;
    model::WallTime last_time = INT64_MIN;
    TaskId latest_id = 0;
    std::string latest_work;
  };
  using Groups = absl::flat_hash_map<std::vector<std::string>, Group>;

  void count(const Bucket& bucket);

  Matcher matcher_;
  const std::vector<v1::GroupKey> keys_;
  TaskCounter counter_;
  std::uint64_t total_ = 0;
  Groups groups_;
};

}  // namespace poold::service
