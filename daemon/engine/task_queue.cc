#include "engine/task_queue.h"

#include <limits>

namespace poold::engine {
namespace {

constexpr Rank best_rank(std::int32_t priority = std::numeric_limits<std::int32_t>::max()) {
  return {priority, Time::min(), 0};
}

bool goes_before(const Lane* a, const Lane* b) {
  return a->standing != b->standing ? a->standing < b->standing : a->rank < b->rank;
}

}  // namespace

Task* TaskQueue::first() const {
  Task* task = next();
  for (const Asides& tasks : aside_) {
    if (tasks.empty()) continue;
    const auto& [rank, aside] = *tasks.begin();
    if (task == nullptr || rank < Rank::of(*task)) task = aside.task;
  }
  return task;
}

Task* TaskQueue::first_to_evict() const {
  Task* worst = first_aside_to_evict();
  for (const Lane* lane : lanes_) {
    Task* task = lane->queue.first_to_evict();
    if (task == nullptr) continue;
    if (worst == nullptr || task->priority < worst->priority ||
        (task->priority == worst->priority && Rank::of(*task) < Rank::of(*worst))) {
      worst = task;
    }
  }
  return worst;
}

Task* TaskQueue::first_aside_to_evict() const {
  const Asides& tasks = aside_.back();
  if (tasks.empty()) return nullptr;
  return tasks.lower_bound(best_rank(tasks.rbegin()->first.priority))->second.task;
}

Time TaskQueue::earliest_arrival() const {
  Time earliest = Time::max();
  for (const Lane* lane : lanes_) earliest = std::min(earliest, lane->queue.earliest_arrival());
  // The first of each priority is its oldest.
  for (const Asides& asides : aside_) {
    for (auto first = asides.begin(); first != asides.end();
         first = asides.upper_bound({first->first.priority, Time::max(), 0})) {
      earliest = std::min(earliest, first->first.queued_at);
    }
  }
  return earliest;
}

void TaskQueue::push(Task& task) {
  Lane& lane = *task.lane;
  lane.queue.push_back(task);
  task.place = Place::kQueue;
  ++size_;
  if (lane.front() != &task) return;
  lane.checked_at = 0;  // It may outrank an earmark that the last front did not.
  reorder(lane);
}

void TaskQueue::put_back(Task& task) {
  Lane& lane = *task.lane;
  lane.returned.emplace(Rank::of(task), &task);
  aside_[task.evictable].emplace(Rank::of(task), Aside{&task});
  task.place = Place::kReturned;
  ++size_;
  if (lane.front() != &task) return;
  lane.checked_at = 0;
  reorder(lane);
}

void TaskQueue::remove(Task& task) {
  Lane& lane = *task.lane;
  --size_;
  if (const Place place = std::exchange(task.place, Place::kNone); place == Place::kQueue) {
    lane.queue.remove(task);
  } else {
    const Rank rank = Rank::of(task);
    const Serial key = aside_[task.evictable].extract(rank).mapped().key;
    place == Place::kParked ? parked_.erase({key, lane.serial, rank}) : lane.returned.erase(rank);
  }
  if (lane.is_ready && lane.rank.id == task.id) reorder(lane);
}

void TaskQueue::park(Task& task, Serial key) {
  remove(task);
  parked_.emplace(Parking{key, task.lane->serial, Rank::of(task)}, &task);
  aside_[task.evictable].emplace(Rank::of(task), Aside{&task, key});
  task.place = Place::kParked;
  ++size_;
}

bool TaskQueue::has_parked(Serial key) const {
  const auto found = parked_.lower_bound({key, 0, best_rank()});
  return found != parked_.end() && std::get<0>(found->first) == key;
}

void TaskQueue::unpark_some(Serial key) {
  for (Serial lane = 0;;) {
    const auto found = parked_.lower_bound({key, lane, best_rank()});
    if (found == parked_.end() || std::get<0>(found->first) != key) return;
    Task& task = *found->second;
    lane = task.lane->serial + 1;
    remove(task);
    put_back(task);
  }
}

void TaskQueue::reorder(Lane& lane) {
  if (lane.is_ready) lanes_.erase(std::ranges::lower_bound(lanes_, &lane, &goes_before));
  const Task* front = lane.front();
  lane.is_ready = front != nullptr;
  if (!lane.is_ready) return;
  front->prefetch_for_start();
  lane.rank = Rank::of(*front);
  lane.standing = lane.share->standing;
  lanes_.insert(std::ranges::lower_bound(lanes_, &lane, &goes_before), &lane);
}

}  // namespace poold::engine
