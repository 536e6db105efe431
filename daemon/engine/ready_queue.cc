#include "engine/ready_queue.h"

namespace poold::engine {

Task* ReadyQueue::after(const Task& task) const {
  if (task.next != nullptr) return task.next;
  const auto lower = lists_.upper_bound(task.priority);
  return lower == lists_.end() ? nullptr : lower->second.first;
}

Task* ReadyQueue::first_to_evict() const {
  for (auto list = lists_.rbegin(); list != lists_.rend(); ++list) {
    if (list->second.first_evictable != nullptr) return list->second.first_evictable;
  }
  return nullptr;
}

Time ReadyQueue::earliest_arrival() const {
  Time earliest = Time::max();
  for (const auto& [priority, list] : lists_) earliest = std::min(earliest, list.first->queued_at);
  return earliest;
}

void ReadyQueue::push_back(Task& task) {
  List& list = lists_[task.priority];
  task.previous = std::exchange(list.last, &task);
  (task.previous != nullptr ? task.previous->next : list.first) = &task;
  if (task.evictable && list.first_evictable == nullptr) list.first_evictable = &task;
  ++size_;
}

void ReadyQueue::remove(Task& task) {
  const auto entry = lists_.find(task.priority);
  List& list = entry->second;
  if (list.first_evictable == &task) {
    // It moves only towards the back, so this is constant time on average.
    do {
      list.first_evictable = list.first_evictable->next;
    } while (list.first_evictable != nullptr && !list.first_evictable->evictable);
  }
  (task.previous != nullptr ? task.previous->next : list.first) = task.next;
  (task.next != nullptr ? task.next->previous : list.last) = task.previous;
  task.previous = task.next = nullptr;
  if (list.first == nullptr) lists_.erase(entry);
  --size_;
}

}  // namespace poold::engine
