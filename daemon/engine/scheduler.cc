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

std::optional<Slot> Scheduler::offer(bool can_start_now, bool is_next) {
  const bool is_held = is_held_ || !can_start_now;
  Slot slot;
  const auto hand_off = [&] {
    if (is_held || idle_.empty() || !is_next) return false;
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

void Scheduler::remove(Task& task) {
  switch (task.place) {
    case Place::kNone: return;
    case Place::kDue: due_.remove(task); break;
    case Place::kReserved:
      if (reserved_.front() == &task) {
        reserved_.pop_front();
      } else {
        reserved_.erase(std::find(reserved_.rbegin(), reserved_.rend(), &task).base() - 1);
      }
      break;
    default: queue_.remove(task);
  }
  task.place = Place::kNone;
}

void Scheduler::add_due(Task& task) {
  due_.push_back(task);
  task.place = Place::kDue;
}

void Scheduler::reserve(Task& task) {
  remove(task);
  reserved_.push_back(&task);
  task.place = Place::kReserved;
}

}  // namespace poold::engine
