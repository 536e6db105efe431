#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "engine/lane.h"

namespace poold::engine {

// The times of a key's starts, for as long as they count against its rate. Unlike a std::deque, it
// is small when it holds few.
class RecentStarts {
 public:
  std::size_t size() const { return times_.size() - first_; }
  // Counting from zero, the latest first.
  Time back(std::size_t index = 0) const { return times_[times_.size() - 1 - index]; }

  void add(Time time, std::size_t count = 1) { times_.insert(times_.end(), count, time); }
  void forget_up_to(Time time) {
    while (size() > 0 && times_[first_] <= time) ++first_;
    if (first_ <= size()) return;
    times_.erase(times_.begin(), times_.begin() + static_cast<std::ptrdiff_t>(first_));
    first_ = 0;
  }

 private:
  std::vector<Time> times_;
  std::size_t first_ = 0;
};

// The tasks of a pool that have one key; see keys.h.
struct Key {
  Serial serial = 0;
  std::uint32_t unfinished = 0;
  std::uint32_t running = 0;
  std::uint32_t earmarks = 0;  // Each keeps a place for a task that waits for resources.
  bool is_stored = false;
  std::optional<Time> timer;
  RecentStarts starts;
  std::string text;
};

}  // namespace poold::engine
