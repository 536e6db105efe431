// Admission and administration: what runs on the threads that call the pool.

#include "pool/thread_pool.h"

#include <algorithm>

namespace poold {
namespace {

static_assert(PoolConfig::kMaxWorkers <= detail::ParkingLot::kSlots);

using Push = detail::JobQueue::Push;

PoolOptions with_defaults(PoolOptions options) {
  static std::atomic<std::uint64_t> pools_made{0};
  if (options.name.empty()) options.name = "pool-" + std::to_string(++pools_made);
  if (!options.thread_factory) {
    options.thread_factory = [](const std::string&, std::function<void()> body) {
      return std::thread(std::move(body));
    };
  }
  return options;
}

std::string describe(Admission cause, const std::string& pool, const PoolStats& stats) {
  if (cause == Admission::kShutDown) return pool + " is shut down";
  if (cause == Admission::kNoThread) return pool + " could not start a thread";
  return pool + " is saturated: pool size " + std::to_string(stats.pool_size) + ", active " +
         std::to_string(stats.active_count) + ", queued " + std::to_string(stats.queued_count) +
         ", completed " + std::to_string(stats.completed_task_count);
}

}  // namespace

ThreadPool::ThreadPool(const PoolConfig& config, PoolOptions options)
    : options_(with_defaults(std::move(options))), queue_(config.queue) {
  config.validate();
  apply(config);
}

ThreadPool::~ThreadPool() {
  shutdown();
  // Jobs for which no thread can be started would never let the pool terminate.
  if (control_.load().workers == 0) shutdown_now();
  await_termination();
  if (last_retired_) last_retired_->thread.join();
}

Admission ThreadPool::offer(Job& job, Placement placement) {
  if (control_.load().workers >= eager_workers_.load(std::memory_order_relaxed)) {
    const Push pushed = queue_.push(job, placement);
    if (pushed == Push::kQueued) return announce_queued_job();
    if (pushed == Push::kSealed) return Admission::kShutDown;
    if (control_.load().workers >= max_workers_.load()) return Admission::kSaturated;
  }
  return offer_under_lock(job, placement);
}

Admission ThreadPool::offer_under_lock(Job& job, Placement placement) {
  const Lock lock(mutex_);
  const Control control = control_.load();
  if (control.reached(RunState::kShutdown)) return Admission::kShutDown;
  const auto waking_a_worker = [this](bool is_queued) {
    if (is_queued) lot_.wake_one();
    return is_queued;
  };
  return detail::admit(
      config_, control.workers, control.paused,
      [&] { return waking_a_worker(queue_.hand_off(job, placement)); },
      [&] { return start_worker(job); },
      [&] { return waking_a_worker(queue_.push(job, placement) == Push::kQueued); });
}

Admission ThreadPool::announce_queued_job() {
  lot_.wake_one();
  // Pairs with try_retire(): either the last worker sees this job, or this thread sees it gone.
  if (control_.load().workers == 0) {
    const Lock lock(mutex_);
    staff_queue();
  }
  return Admission::kAccepted;
}

Outcome ThreadPool::reject(Job job, Placement placement, Admission cause) {
  if (options_.rejection_handler) {
    options_.rejection_handler(std::move(job), cause, *this);
    return Outcome::kPassedToHandler;
  }
  const Policy policy = cause == Admission::kNoThread ? Policy::kAbort : config().policy;
  if (policy == Policy::kAbort || (policy == Policy::kCallerRuns && is_paused())) {
    throw RejectedError(cause, describe(cause, options_.name, stats()));
  }
  if (policy == Policy::kDiscard || cause == Admission::kShutDown) return Outcome::kDiscarded;
  if (policy == Policy::kCallerRuns) {
    job(stop_token_);
    return Outcome::kRanOnCaller;
  }
  displace(job, placement);
  return job ? Outcome::kDiscarded : Outcome::kAccepted;
}

Job ThreadPool::displace(Job& job, Placement placement) {
  Job evicted = queue_.displace(job, placement);
  if (!job) announce_queued_job();
  return evicted;
}

Admission ThreadPool::requeue(Job& job, Placement placement) {
  const Lock lock(mutex_);
  if (!queue_.force(job, placement)) return Admission::kShutDown;
  staff_queue();
  lot_.wake_one();
  return Admission::kAccepted;
}

Admission ThreadPool::adopt(Job& job) {
  const Lock lock(mutex_);
  if (control_.load().reached(RunState::kShutdown)) return Admission::kShutDown;
  return start_worker(job) ? Admission::kAccepted : Admission::kNoThread;
}

bool ThreadPool::remove(Job::Tag tag) {
  return !remove_if([tag](Job::Tag queued) { return queued == tag; }).empty();
}

std::vector<Job> ThreadPool::remove_if(const std::function<bool(Job::Tag)>& matches) {
  std::vector<Job> removed = queue_.remove_if(matches);
  terminate_if_done(Lock(mutex_));
  return removed;
}

void ThreadPool::reconfigure(const PoolConfig& config) {
  config.validate();
  const Lock lock(mutex_);
  apply(config);
  publish(control_.load());
  staff_queue();
}

PoolConfig ThreadPool::config() const {
  const Lock lock(mutex_);
  return config_;
}

std::size_t ThreadPool::prestart() {
  const Lock lock(mutex_);
  if (control_.load().reached(RunState::kShutdown) && !queue_.has_work()) return 0;
  std::size_t started = 0;
  Job none;
  while (control_.load().workers < config_.core && start_worker(none)) ++started;
  return started;
}

void ThreadPool::pause() {
  const Lock lock(mutex_);
  if (!control_.load().reached(RunState::kShutdown)) set_paused(true);
}

void ThreadPool::resume() {
  const Lock lock(mutex_);
  set_paused(false);
  staff_queue();
}

void ThreadPool::shutdown() {
  Lock lock(mutex_);
  queue_.seal();  // First, so that a worker who sees the state and an empty queue may leave.
  advance(RunState::kShutdown);
  if (is_paused() || control_.load().workers == 0) {
    set_paused(false);
    staff_queue();
  }
  terminate_if_done(std::move(lock));
}

std::vector<Job> ThreadPool::shutdown_now() {
  Lock lock(mutex_);
  queue_.seal();
  std::vector<Job> queued = queue_.remove_if([](Job::Tag) { return true; });
  advance(RunState::kStop);
  set_paused(false);
  lock.unlock();
  stop_source_.request_stop();  // Runs the jobs' stop callbacks, which may call the pool.
  terminate_if_done(Lock(mutex_));
  return queued;
}

void ThreadPool::await_termination() const {
  Lock lock(mutex_);
  terminated_.wait(lock, [this] { return state() == RunState::kTerminated; });
}

bool ThreadPool::await_termination(std::chrono::nanoseconds timeout) const {
  Lock lock(mutex_);
  return terminated_.wait_for(lock, std::min(timeout, kLongestWait),
                              [this] { return state() == RunState::kTerminated; });
}

PoolStats ThreadPool::stats() const {
  const Lock lock(mutex_);
  PoolStats stats;
  stats.pool_size = control_.load().workers;
  stats.largest_pool_size = largest_pool_size_;
  stats.completed_task_count = completed_by_retired_;
  for (const auto& worker : workers_) {
    if (worker) stats.completed_task_count += worker->completed.load(std::memory_order_acquire);
  }
  stats.active_count = stats.pool_size - queue_.idle_workers();
  stats.queued_count = queue_.size();
  stats.task_count = stats.completed_task_count + stats.active_count + stats.queued_count;
  return stats;
}

void ThreadPool::apply(const PoolConfig& config) {
  config_ = config;
  queue_.set_capacity(config.queue);
  eager_workers_ = detail::eager_workers(config);
  lasting_workers_ = detail::lasting_workers(config);
  max_workers_ = config.max;
  keep_alive_ = std::min(config.keep_alive, kLongestWait);
}

// Moves from `first_job` only on success. Without a job, the worker starts idle.
bool ThreadPool::start_worker(Job& first_job) {
  const auto slot = static_cast<std::size_t>(std::find(workers_.begin(), workers_.end(), nullptr) -
                                             workers_.begin());
  if (slot == PoolConfig::kMaxWorkers) return false;
  if (slot == workers_.size()) workers_.emplace_back();
  auto worker = std::make_unique<Worker>();
  worker->slot = slot;
  try {
    const std::string name = options_.name + "-thread-" + std::to_string(threads_started_ + 1);
    worker->thread =
        options_.thread_factory(name, [this, self = worker.get(), name] { work(*self, name); });
    if (!worker->thread.joinable()) throw std::logic_error("the thread factory made no thread");
  } catch (...) {
    if (options_.thread_start_failed) options_.thread_start_failed(std::current_exception());
    return false;
  }
  // The thread waits for mutex_ before it looks at any of this, so a failure has nothing to undo.
  if (!first_job) queue_.add_idle_worker();
  worker->first_job = std::move(first_job);
  workers_[slot] = std::move(worker);
  ++threads_started_;
  Control control = control_.load();
  ++control.workers;
  control_.store(control);
  largest_pool_size_ = std::max<std::size_t>(largest_pool_size_, control.workers);
  return true;
}

// Starts the workers that the queued jobs would have started, had they arrived just now.
void ThreadPool::staff_queue() {
  if (is_paused()) return;
  Job none;
  for (std::size_t jobs = queue_.size(); jobs > 0; --jobs) {
    if (control_.load().workers >= eager_workers_.load() || !start_worker(none)) return;
  }
}

void ThreadPool::set_paused(bool paused) {
  Control control = control_.load();
  if (control.paused == paused) return;
  queue_.set_paused(paused);
  control.paused = paused;
  publish(control);
}

void ThreadPool::advance(RunState state) {
  Control control = control_.load();
  if (control.reached(state)) return;
  control.state = static_cast<std::uint8_t>(state);
  publish(control);
}

// Stores a change that idle workers must act on.
void ThreadPool::publish(Control control) {
  ++control.changes;
  control_.store(control);
  lot_.wake_all();
}

void ThreadPool::terminate_if_done(Lock lock) {
  const Control control = control_.load();
  if (!control.reached(RunState::kShutdown) || control.reached(RunState::kTidying)) return;
  if (control.workers > 0 || queue_.size() > 0) return;
  advance(RunState::kTidying);
  lock.unlock();
  if (options_.terminated) options_.terminated();
  lock.lock();
  advance(RunState::kTerminated);
  terminated_.notify_all();
}

}  // namespace poold
