#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "job.h"
#include "job_ring.h"

namespace poold::detail {

// A pool's queue. Thread-safe.
//
// It has two forms. Plain FIFO traffic goes through a lock-free ring that is sized to the depth in
// use, not to the capacity. Anything else (priorities, removal, hand-off, a pause, a ring that has
// run out of cells) spills the jobs into lists under a mutex. The ring returns after as many plain
// operations as the spill cost, so changing form is amortised constant time.
//
// Functions that take a Job& move from it only if they succeed.
class JobQueue {
 public:
  enum class Push { kQueued, kFull, kSealed };

  explicit JobQueue(std::size_t capacity) : capacity_(capacity) {}

  Push push(Job& job, Placement placement) {
    const std::size_t capacity = capacity_.load(std::memory_order_relaxed);
    if (placement == Placement{} && capacity > 0) {
      const JobRing::Push result = ring_.push(job, capacity);
      if (result == JobRing::Push::kDone) return Push::kQueued;
      if (result == JobRing::Push::kAtCapacity) return Push::kFull;
    }
    return push_to_lists(job, placement);
  }

  // Queues the job only if an idle worker is left over to take it.
  bool hand_off(Job& job, Placement placement);

  // Queues the job even beyond the capacity. Fails only once sealed.
  bool force(Job& job, Placement placement);

  // Queues the job, and if the queue was full returns the oldest evictable job of the lowest
  // priority. Fails when no job of its priority or lower qualifies, or once sealed.
  Job displace(Job& job, Placement placement);

  // The next job, or an empty one. An idle worker that gets a job stops counting as idle.
  Job pop(bool by_idle_worker) {
    Job job;
    if (!ring_.pop(job)) return pop_from_lists(by_idle_worker);
    if (job && by_idle_worker) idle_workers_.fetch_sub(1);
    return job;
  }

  // Idle workers are counted here so that a hand-off and its taker change in one step.
  void add_idle_worker() { idle_workers_.fetch_add(1); }
  void remove_idle_worker() { idle_workers_.fetch_sub(1); }
  // Fails if a queued job may be counting on this worker.
  bool remove_idle_worker_if_spare();
  std::size_t idle_workers() const { return idle_workers_.load(); }

  std::vector<Job> remove_if(const std::function<bool(Job::Tag)>& matches);
  std::vector<Job::Tag> tags();

  std::size_t size() const;
  // Whether pop() would give a job.
  bool has_work() const;

  void set_capacity(std::size_t capacity) { capacity_.store(capacity); }
  void set_paused(bool paused);
  // Refuses every later push.
  void seal();

  // Whether a past burst has left a large ring, which trim() frees if the queue is empty.
  bool is_oversized() const { return ring_.cell_count() > kTrimAboveCells; }
  void trim();

 private:
  struct Entry {
    Job job;
    bool evictable;
  };

  static constexpr std::size_t kMinCells = 256;
  static constexpr std::size_t kTrimAboveCells = 4096;
  // 16 MiB. A queue deeper than this is a backlog, for which the lists are the more compact form.
  static constexpr std::size_t kMaxCells = std::size_t{1} << 18;

  Push push_to_lists(Job& job, Placement placement);
  Job pop_from_lists(bool by_idle_worker);

  // These need mutex_.
  void spill();
  void count_plain_operation();
  void append(Job& job, Placement placement);
  Job evict(int up_to_priority);
  bool has_spare_worker() const { return !paused_ && listed_ < idle_workers_.load(); }

  JobRing ring_;
  alignas(kCacheLine) std::atomic<std::size_t> capacity_;
  alignas(kCacheLine) std::atomic<std::size_t> idle_workers_{0};

  mutable std::mutex mutex_;
  // Guarded by mutex_. The ring is closed exactly while spilled_.
  std::map<int, std::deque<Entry>, std::greater<>> lists_;  // By priority; none is empty.
  std::size_t listed_ = 0;
  std::size_t pinned_ = 0;  // Listed jobs that are not evictable.
  std::size_t operations_until_ring_ = 0;
  bool spilled_ = true;
  bool paused_ = false;
  bool sealed_ = false;
};

}  // namespace poold::detail
