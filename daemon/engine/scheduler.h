#pragma once

#include <deque>
#include <optional>
#include <string>

#include "engine/task_queue.h"
#include "pool/admission.h"

namespace poold::engine {

// A worker of a pool: the right to run one attempt. It is known by its name.
using Slot = model::WorkerName;

// One pool's slots, and the tasks that are ready for one. It keeps them in order; which of them can
// start, and where, is the business of starts.cc.
//
//   due ──room──▶ queue ──▶ reserved ──▶ a slot
//
// All but the due tasks are QUEUED, and count against the queue's capacity.
class Scheduler {
 public:
  explicit Scheduler(std::string pool) : pool_(std::move(pool)) {}

  // While `is_held`, it admits to its queue and gives out no slot.
  void configure(const PoolConfig& config, bool is_held, Time now);
  const PoolConfig& config() const { return config_; }
  bool is_held() const { return is_held_; }

  // Core, queue, max. Returns nothing if the pool is saturated, a slot if the task is to start at
  // once, and else a null slot: the caller is then to push it on the queue. `is_next` means that no
  // queued task could start in its place.
  std::optional<Slot> offer(bool can_start_now, bool is_next);

  // Slots.
  std::size_t workers() const { return workers_; }
  std::size_t largest() const { return largest_; }
  std::size_t active() const { return workers_ - idle_.size(); }
  bool has_slot_for_queue() const;
  bool may_have_slot_for_offer() const { return !is_held_ && active() < config_.max; }
  Slot take_slot();
  void return_slot(Slot slot, Time now);
  // A slot for an attempt that an earlier server started, whatever `max` is.
  Slot adopt() { return add_worker(); }
  // Returns how many it added.
  std::size_t prestart(Time now);
  // For a pool that has terminated and is created again.
  void forget_past_workers() { largest_ = workers_made_ = 0; }
  // Removes the idle workers that are past their keep-alive, or all of them. Returns
  // when the next one's is over.
  std::optional<Time> retire_idle(Time now, bool all);

  // Tasks.
  std::size_t queued() const { return queue_.size() + reserved_.size(); }
  // All but the reserved ones.
  TaskQueue& queue() { return queue_; }
  const TaskQueue& queue() const { return queue_; }
  // From any list. A reserved task must be the first or last, or not yet with the node.
  void remove(Task& task);

  // WAITING tasks that lack only room in the queue.
  std::size_t due() const { return due_.size(); }
  Task* first_due() const { return due_.front(); }
  void add_due(Task& task);

  // The front of the queue, of which the node has, or will get, a copy.
  const std::deque<Task*>& reserved() const { return reserved_; }
  void reserve(Task& task);

 private:
  struct IdleWorker {
    Slot slot;
    Time since;
  };

  Slot add_worker();

  const std::string pool_;
  PoolConfig config_;
  bool is_held_ = true;

  std::size_t workers_ = 0;
  std::size_t largest_ = 0;
  std::uint64_t workers_made_ = 0;
  // Longest idle first. The last is used first, so spare ones expire.
  std::deque<IdleWorker> idle_;

  ReadyQueue due_;
  TaskQueue queue_;
  std::deque<Task*> reserved_;
};

}  // namespace poold::engine
