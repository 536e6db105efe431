#pragma once

#include <mutex>

#include "store/rows.h"

namespace poold::store {

// How many ended tasks each pool has in the store. Thread-safe.
class EndedCounts {
 public:
  // `count` is negative for tasks that leave.
  void add(std::string_view pool, v1::TaskState state, std::int64_t count) {
    const std::lock_guard lock(mutex_);
    auto found = pools_.find(pool);
    if (found == pools_.end()) found = pools_.emplace(pool, StateCounts{}).first;
    found->second.at(state) += count;
    if (count < 0 && found->second == StateCounts{}) pools_.erase(found);
  }

  StateCounts of(std::string_view pool) const {
    const std::lock_guard lock(mutex_);
    const auto found = pools_.find(pool);
    return found == pools_.end() ? StateCounts{} : found->second;
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::string, StateCounts, std::less<>> pools_;  // Guarded by mutex_.
};

}  // namespace poold::store
