#include "engine/scheduler.h"

#include <fmt/format.h>

namespace poold::engine {

void Scheduler::configure(const PoolConfig& config, bool is_held, Time now) {
  // As in the JDK, keep-alive counts from when it begins to apply.
  if (detail::lasting_workers(config) < detail::lasting_workers(config_)) {
    for (IdleWorker& worker : idle_) worker.since = now;
  }
  config_ = config;
  is_held_ = is_held;
  for (; !idle_.empty() && workers_ > config_.max; --workers_) idle_.pop_front();
}

std::optional<Slot> Scheduler::offer(bool can_start_now) {
  const bool is_held = is_held_ || !can_start_now;
  Slot slot;
  const auto hand_off = [&] {
    if (is_held || idle_.empty() || !reserved_.empty() || next() != nullptr) return false;
    slot = take_slot();
    return true;
  };
  const auto start_worker = [&] {
    slot = add_worker();
    return true;
  };
  const auto enqueue = [&] { return hand_off() || queued() < config_.queue; };
  const Admission admission =
      detail::admit(config_, workers_, is_held, hand_off, start_worker, enqueue);
  return admission == Admission::kAccepted ? std::optional(std::move(slot)) : std::nullopt;
}

bool Scheduler::has_slot_for_queue() const {
  return !is_held_ && (!idle_.empty() || workers_ < detail::eager_workers(config_));
}

Slot Scheduler::take_slot() {
  if (idle_.empty()) return add_worker();
  Slot slot = std::move(idle_.back().slot);
  idle_.pop_back();
  return slot;
}

void Scheduler::return_slot(Slot slot, Time now) {
  if (workers_ > config_.max) {
    --workers_;
  } else {
    idle_.push_back({std::move(slot), now});
  }
}

Slot Scheduler::add_worker() {
  largest_ = std::max(largest_, ++workers_);
  return std::make_shared<std::string>(fmt::format("{}-thread-{}", pool_, ++workers_made_));
}

std::size_t Scheduler::prestart(Time now) {
  const std::size_t before = workers_;
  while (workers_ < config_.core) idle_.push_back({add_worker(), now});
  return workers_ - before;
}

std::optional<Time> Scheduler::retire_idle(Time now, bool all) {
  for (; !idle_.empty(); idle_.pop_front(), --workers_) {
    if (all) continue;
    if (workers_ <= detail::lasting_workers(config_)) break;
    if (const Time end = idle_.front().since + config_.keep_alive; end > now) return end;
  }
  return std::nullopt;
}

Task* Scheduler::next() const { return best_front(/*even_if_blocked=*/false); }

Task* Scheduler::first_queued() const { return best_front(/*even_if_blocked=*/true); }

// A task that was set aside had reached the front, so it wins a tie.
Task* Scheduler::best_front(bool even_if_blocked) const {
  Task* best = queue_.front();
  for (const auto& [handler, side] : set_aside_) {
    Task* task = side.is_blocked && !even_if_blocked ? nullptr : side.tasks.front();
    if (task != nullptr && (best == nullptr || task->priority >= best->priority)) best = task;
  }
  return best;
}

Task* Scheduler::first_to_evict() const {
  Task* worst = queue_.first_to_evict();
  for (const auto& [handler, side] : set_aside_) {
    Task* task = side.tasks.first_to_evict();
    if (task != nullptr && (worst == nullptr || task->priority <= worst->priority)) worst = task;
  }
  return worst;
}

void Scheduler::enqueue(Task& task) {
  queue_.push_back(task);
  task.place = Place::kQueue;
}

void Scheduler::put_back(Task& task) {
  const auto side = task.spec.is_call() ? set_aside_.find(task.spec.handler()) : set_aside_.end();
  if (side == set_aside_.end()) {
    queue_.push_front(task);
    task.place = Place::kQueue;
  } else {
    side->second.tasks.insert_by_age(task);
    task.place = Place::kSetAside;
    ++set_aside_count_;
  }
}

void Scheduler::remove(Task& task) {
  switch (std::exchange(task.place, Place::kNone)) {
    case Place::kNone: return;
    case Place::kDue: return due_.remove(task);
    case Place::kQueue: return queue_.remove(task);
    case Place::kSetAside: {
      const auto side = set_aside_.find(task.spec.handler());
      side->second.tasks.remove(task);
      --set_aside_count_;
      if (side->second.tasks.empty() && !side->second.is_blocked) set_aside_.erase(side);
      return;
    }
    case Place::kReserved:
      if (reserved_.front() == &task) return reserved_.pop_front();
      reserved_.erase(std::find(reserved_.rbegin(), reserved_.rend(), &task).base() - 1);
  }
}

void Scheduler::add_due(Task& task) {
  due_.push_back(task);
  task.place = Place::kDue;
}

void Scheduler::unblock(const std::string& handler) {
  const auto side = set_aside_.find(handler);
  if (side == set_aside_.end()) return;
  side->second.is_blocked = false;
  if (side->second.tasks.empty()) set_aside_.erase(side);
}

bool Scheduler::is_blocked(const Task& task) const {
  if (set_aside_.empty() || !task.spec.is_call()) return false;
  const auto side = set_aside_.find(task.spec.handler());
  return side != set_aside_.end() && side->second.is_blocked;
}

void Scheduler::set_aside(Task& task) {
  remove(task);
  set_aside_[task.spec.handler()].tasks.push_back(task);
  task.place = Place::kSetAside;
  ++set_aside_count_;
}

void Scheduler::reserve(Task& task) {
  remove(task);
  reserved_.push_back(&task);
  task.place = Place::kReserved;
}

}  // namespace poold::engine
