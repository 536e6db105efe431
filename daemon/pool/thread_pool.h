#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "admission.h"
#include "job.h"
#include "job_queue.h"
#include "parking_lot.h"
#include "pool_config.h"

namespace poold {

class ThreadPool;

// States only move forward.
enum class RunState {
  kRunning,
  kShutdown,  // Takes no new jobs; runs its queue.
  kStop,      // Has handed its queue back and asked running jobs to stop.
  kTidying,   // No workers are left; the `terminated` hook is running.
  kTerminated,
};

// What execute() did with a job.
enum class Outcome { kAccepted, kRanOnCaller, kDiscarded, kPassedToHandler };

class RejectedError : public std::runtime_error {
 public:
  RejectedError(Admission cause, const std::string& message)
      : std::runtime_error(message), cause_(cause) {}
  Admission cause() const { return cause_; }

 private:
  Admission cause_;
};

// Exact once the pool is still; each figure is a moment's reading while it is not.
struct PoolStats {
  std::size_t pool_size = 0;
  std::size_t active_count = 0;
  std::size_t largest_pool_size = 0;
  std::size_t queued_count = 0;
  std::uint64_t task_count = 0;  // Completed, active and queued.
  std::uint64_t completed_task_count = 0;
};

// The parts of a pool that are fixed for its life. All are optional. Hooks may call the pool
// unless their comment says otherwise, and only those that say so may throw.
struct PoolOptions {
  // Threads are named NAME-thread-M. The default NAME is pool-N.
  std::string name{};

  // Returns a thread that runs `body`, or throws. Called under the pool's lock: do not call it.
  std::function<std::thread(const std::string& name, std::function<void()> body)> thread_factory{};
  // Told what the thread factory threw. Called under the pool's lock: do not call it.
  std::function<void(std::exception_ptr)> thread_start_failed{};

  // Replaces the policy. Runs on the submitting thread, and may throw.
  std::function<void(Job, Admission, ThreadPool&)> rejection_handler{};

  // On the worker, around each job. If `before_job` throws, the job is skipped. `after_job` gets
  // what either threw; the worker carries on in any case.
  std::function<void(Job::Tag)> before_job{};
  std::function<void(Job::Tag, std::exception_ptr)> after_job{};
  // On a worker that has run out of work, once it can be handed a job.
  std::function<void()> worker_idle{};
  // Once, on the thread that ends the pool's last activity.
  std::function<void()> terminated{};

  // How long an idle worker looks for work before it sleeps. The default is about what sleeping
  // and being woken would cost.
  std::chrono::nanoseconds spin = std::chrono::microseconds(20);
};

// A thread pool that admits work by the rules of Java's ThreadPoolExecutor. A job
//   1. starts a worker if there are fewer than `core`,
//   2. else joins the queue if there is room,
//   3. else starts a worker if there are fewer than `max`, and runs ahead of the queue,
//   4. else goes to the policy.
//
// Thread-safe. Once the core workers run, submitting a small callable with the default placement
// takes no lock and allocates nothing.
class ThreadPool {
 public:
  // Throws std::invalid_argument. Starts no thread.
  explicit ThreadPool(const PoolConfig& config, PoolOptions options = {});

  // Shuts down and waits for every accepted job. Must not run on one of the pool's workers.
  ~ThreadPool();

  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  // Admits the job or applies the policy. Throws RejectedError under kAbort, under kCallerRuns
  // while paused, and under any policy if the job needed a thread that could not be started.
  Outcome execute(Job job, Placement placement = {}) {
    const Admission admission = offer(job, placement);
    if (admission == Admission::kAccepted) return Outcome::kAccepted;
    return reject(std::move(job), placement, admission);
  }

  // Like execute(). If the job is dropped unrun, its future throws std::future_error.
  template <JobFunction F>
  auto submit(F function, Placement placement = {}, Job::Tag tag = 0) {
    using Result = decltype(detail::invoke_job(function, std::stop_token()));
    std::packaged_task<Result(const std::stop_token&)> task(
        [function = std::move(function)](const std::stop_token& stop) mutable -> Result {
          return detail::invoke_job(function, stop);
        });
    std::future<Result> future = task.get_future();
    execute(Job(std::move(task), tag), placement);
    return future;
  }

  // Steps 1 to 3 without the policy. Moves from `job` only if it is accepted.
  Admission offer(Job& job, Placement placement = {});

  // What kDiscardOldest does: queues the job and returns the one evicted for it, if any. Leaves
  // `job` alone when nothing of its priority or lower is evictable, or the pool is shut down.
  Job displace(Job& job, Placement placement = {});

  // For work that was admitted earlier, as by a previous process. requeue() ignores the queue's
  // capacity; adopt() gives the job a worker of its own despite `max` or a pause.
  Admission requeue(Job& job, Placement placement = {});
  Admission adopt(Job& job);

  // Take jobs out of the queue, in time linear in its depth. `matches` must not call the pool.
  bool remove(Job::Tag tag);
  std::vector<Job> remove_if(const std::function<bool(Job::Tag)>& matches);
  // In the order in which they would run.
  std::vector<Job::Tag> queued_tags() { return queue_.tags(); }

  // Applies all of `config`, or throws std::invalid_argument and changes nothing. A queue shrunk
  // below its depth keeps what it holds and counts as full.
  void reconfigure(const PoolConfig& config);
  PoolConfig config() const;

  // Starts the missing core workers and returns how many that was.
  std::size_t prestart();

  // A paused pool admits to its queue and starts nothing. Shutting down resumes it. resume() also
  // retries the workers for queued jobs, should threads have failed to start.
  void pause();
  void resume();
  bool is_paused() const { return control_.load().paused; }

  void shutdown();
  // Returns the queued jobs in order, and triggers the stop token of the running ones.
  std::vector<Job> shutdown_now();
  void await_termination() const;
  // False if the time ran out first.
  bool await_termination(std::chrono::nanoseconds timeout) const;

  RunState state() const { return static_cast<RunState>(control_.load().state); }
  PoolStats stats() const;

  // The name of the calling worker, or empty on any other thread.
  static const std::string& this_worker_name();

 private:
  // Read without the lock, written only with it.
  //
  //   kRunning  -> kShutdown    shutdown()
  //   either    -> kStop        shutdown_now()
  //   kShutdown -> kTidying     no workers and an empty queue
  //   kStop     -> kTidying     no workers
  //   kTidying  -> kTerminated  the hook has returned
  struct Control {
    std::uint16_t workers = 0;
    std::uint8_t state = 0;
    bool paused = false;
    std::uint32_t changes = 0;  // Tells a worker about to park that its orders are out of date.

    bool reached(RunState other) const { return state >= static_cast<std::uint8_t>(other); }
  };

  struct alignas(detail::kCacheLine) Worker {
    std::size_t slot = 0;
    std::thread thread;
    Job first_job;
    std::atomic<std::uint64_t> completed{0};  // Written by the worker alone.
  };

  using Lock = std::unique_lock<std::mutex>;
  using Clock = std::chrono::steady_clock;

  // Longer waits are cut to this, so that deadlines cannot overflow.
  static constexpr std::chrono::nanoseconds kLongestWait = std::chrono::years(100);

  // Submitting threads (thread_pool.cc).
  Admission offer_under_lock(Job& job, Placement placement);
  Admission announce_queued_job();
  Outcome reject(Job job, Placement placement, Admission cause);

  // These need mutex_.
  void apply(const PoolConfig& config);
  bool start_worker(Job& first_job);
  void staff_queue();
  void set_paused(bool paused);
  void advance(RunState state);
  void publish(Control control);
  // Has released the lock by the end of the calling statement.
  void terminate_if_done(Lock lock);

  // Worker threads (worker.cc).
  void work(Worker& self, const std::string& name);
  void run(Worker& self, Job& job);
  Job await_job(Worker& self);
  void run_queued_jobs(Worker& self);
  Job search(Clock::time_point until);
  void stop_searching();
  bool is_surplus(Control control) const;
  bool try_retire(Worker& self, Clock::duration idle_for);

  const PoolOptions options_;
  std::stop_source stop_source_;
  const std::stop_token stop_token_ = stop_source_.get_token();

  detail::JobQueue queue_;
  detail::ParkingLot lot_;
  alignas(detail::kCacheLine) std::atomic<Control> control_{Control{}};
  // Copies of config_ for the paths that take no lock.
  std::atomic<std::size_t> eager_workers_{0};    // Below this many, a job may start a worker.
  std::atomic<std::size_t> lasting_workers_{0};  // Up to this many, keep-alive does not apply.
  std::atomic<std::size_t> max_workers_{0};
  std::atomic<std::chrono::nanoseconds> keep_alive_{};

  alignas(detail::kCacheLine) mutable std::mutex mutex_;  // Taken before the queue's.
  mutable std::condition_variable terminated_;
  // Guarded by mutex_.
  PoolConfig config_;
  std::vector<std::unique_ptr<Worker>> workers_;  // By parking slot; null where vacant.
  std::unique_ptr<Worker> last_retired_;  // Joined by the next to retire, or by ~ThreadPool.
  std::size_t largest_pool_size_ = 0;
  std::uint64_t threads_started_ = 0;
  std::uint64_t completed_by_retired_ = 0;
};

}  // namespace poold
