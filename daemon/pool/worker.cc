// A worker's life: what runs on the pool's own threads.

#include <pthread.h>

#include <algorithm>

#include "pool/thread_pool.h"

namespace poold {
namespace {

// A ring left large by a burst is freed after this much idleness; sooner would thrash.
constexpr auto kTrimDelay = std::chrono::seconds(1);

// Each look at the queue takes a cache line from the producers. Looking about twice a microsecond
// keeps the start of a job prompt, and lets a stream of jobs arrive in runs.
constexpr int kPauseBetweenLooks = 24;

thread_local std::string worker_name;

void name_this_thread(const std::string& name) {
  constexpr std::size_t kLongestKernelName = 15;
  worker_name = name;
  pthread_setname_np(pthread_self(), name.substr(0, kLongestKernelName).c_str());
}

}  // namespace

const std::string& ThreadPool::this_worker_name() { return worker_name; }

void ThreadPool::work(Worker& self, const std::string& name) {
  name_this_thread(name);
  Lock lock(mutex_);
  Job first = std::move(self.first_job);
  lock.unlock();

  if (first) {
    run(self, first);
    run_queued_jobs(self);
  }
  while (Job job = await_job(self)) {
    run(self, job);
    run_queued_jobs(self);
  }
}

void ThreadPool::run(Worker& self, Job& job) {
  std::exception_ptr failure;
  try {
    if (options_.before_job) options_.before_job(job.tag());
    job(stop_token_);
  } catch (...) {
    failure = std::current_exception();
  }
  job.reset();
  if (options_.after_job) options_.after_job(job.tag(), failure);
  self.completed.store(self.completed.load(std::memory_order_relaxed) + 1,
                       std::memory_order_release);
}

// Returns with the worker counted as idle.
void ThreadPool::run_queued_jobs(Worker& self) {
  while (!is_surplus(control_.load())) {
    Job job = queue_.pop(/*by_idle_worker=*/false);
    if (!job) break;
    run(self, job);
  }
  queue_.add_idle_worker();
}

// Returns no job once the worker has retired.
Job ThreadPool::await_job(Worker& self) {
  if (options_.worker_idle) options_.worker_idle();
  const Clock::time_point idle_since = Clock::now();
  Job job;
  lot_.begin_search();
  for (;;) {
    const Control control = control_.load();
    const bool closing = control.reached(RunState::kShutdown);
    if (!is_surplus(control)) job = search(closing ? idle_since : Clock::now() + options_.spin);
    if (job) break;

    const Clock::time_point now = Clock::now();
    detail::ParkingLot::Deadline deadline;
    if (control.workers > lasting_workers_.load()) deadline = idle_since + keep_alive_.load();
    const bool timed_out = deadline && *deadline <= now;
    if (closing || timed_out || is_surplus(control)) {
      if (try_retire(self, now - idle_since)) return job;
      continue;
    }

    if (queue_.is_oversized()) {
      const Clock::time_point trim_at = idle_since + kTrimDelay;
      if (trim_at <= now) {
        queue_.trim();
      } else {
        deadline = std::min(deadline.value_or(trim_at), trim_at);
      }
    }
    lot_.park(self.slot, deadline,
              [&] { return queue_.has_work() || control_.load().changes != control.changes; });
  }
  stop_searching();
  return job;
}

Job ThreadPool::search(Clock::time_point until) {
  for (int looks = 1;; ++looks) {
    Job job = queue_.pop(/*by_idle_worker=*/true);
    if (job || Clock::now() >= until) return job;
    // With more threads than cores, the producer may be waiting for this one.
    if (looks % 4 == 0) std::this_thread::yield();
    detail::relax(kPauseBetweenLooks);
  }
}

// Producers woke nobody while this worker searched, so it passes that duty on.
void ThreadPool::stop_searching() {
  lot_.end_search();
  if (queue_.has_work()) lot_.wake_one();
}

bool ThreadPool::is_surplus(Control control) const {
  return control.workers > max_workers_.load(std::memory_order_relaxed);
}

// Decides afresh under the lock, as the configuration may have changed since the worker looked.
bool ThreadPool::try_retire(Worker& self, Clock::duration idle_for) {
  Lock lock(mutex_);
  const Control before = control_.load();
  const bool expired = idle_for >= keep_alive_.load() && before.workers > lasting_workers_.load();
  if (!is_surplus(before) && !expired && !before.reached(RunState::kShutdown)) return false;

  // Leaves first and looks at the queue second: see announce_queued_job().
  Control after = before;
  --after.workers;
  control_.store(after);
  if (is_surplus(before)) {
    queue_.remove_idle_worker();
  } else if (!queue_.remove_idle_worker_if_spare()) {
    control_.store(before);
    return false;
  }
  stop_searching();

  completed_by_retired_ += self.completed.load();
  const auto previous = std::exchange(last_retired_, std::move(workers_[self.slot]));
  terminate_if_done(std::move(lock));
  if (previous) previous->thread.join();
  return true;
}

}  // namespace poold
