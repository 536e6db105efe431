#pragma once

#include <functional>

#include "store/summary.h"

namespace poold::store {

// Chooses what Store::expired() returns, as it is shown the ended tasks, oldest first.
class Expiry {
 public:
  Expiry(const Summary& summary, const Bounds& bounds, std::function<bool(TaskId)> is_in_use,
         std::size_t most_tasks);

  // Returns whether to go on to the next task.
  bool consider(TaskId id, std::int64_t end_time, std::uint64_t bytes);

  const std::vector<TaskId>& chosen() const { return chosen_; }

 private:
  const Bounds bounds_;
  const std::function<bool(TaskId)> is_in_use_;
  const std::size_t most_tasks_;
  // Of the ended tasks that have not been considered.
  std::uint64_t tasks_left_;
  std::uint64_t bytes_left_;
  std::vector<TaskId> chosen_;
  std::uint64_t chosen_bytes_ = 0;
};

// Expired::attempts_with_files, from a serialized stored::Progress.
int attempts_with_files(std::string_view progress);

}  // namespace poold::store
