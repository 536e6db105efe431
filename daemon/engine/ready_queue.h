#pragma once

#include <functional>
#include <map>

#include "engine/task.h"

namespace poold::engine {

// Tasks in the order in which they start: by priority, and then first in, first out. The lists run
// through the tasks, so each operation costs only the logarithm of the number of priorities.
class ReadyQueue {
 public:
  bool empty() const { return size_ == 0; }
  std::size_t size() const { return size_; }
  // These three return null if there is none.
  Task* front() const { return empty() ? nullptr : lists_.begin()->second.first; }
  Task* after(const Task& task) const;
  // The oldest evictable task of the lowest priority that has one.
  Task* first_to_evict() const;
  // The earliest `queued_at`, or the latest time there is.
  Time earliest_arrival() const;

  // Behind the others of its priority.
  void push_back(Task& task);
  void remove(Task& task);

 private:
  struct List {
    Task* first = nullptr;
    Task* last = nullptr;
    Task* first_evictable = nullptr;
  };

  std::map<std::int32_t, List, std::greater<>> lists_;  // None is empty.
  std::size_t size_ = 0;
};

}  // namespace poold::engine
