#pragma once

#include <absl/functional/function_ref.h>

#include <condition_variable>
#include <optional>
#include <thread>

#include "common/mutex.h"
#include "engine/state.h"
#include "node/node.h"
#include "pool/thread_pool.h"
#include "service/load_sampler.h"
#include "service/term.h"

namespace poold::service {

// Between two slices of a big operation. A mutex is not fair, so without a pause the thread that
// does them would take it back before a waiter has woken.
inline constexpr auto kPauseBetweenSlices = std::chrono::microseconds(100);

// Drives the engine in the real world: holds its one lock, tells it the time, steps it, and carries
// out its effects. Any thread that has an event runs the engine itself. Its own thread, `timers`,
// does so when time has passed or a step has left work over. Thread-safe.
//
// The lock is taken before any other, and nothing that can block runs under it.
class Driver {
 public:
  using Action = absl::FunctionRef<void(engine::State&)>;

  // `on_exit` is called when `shutdown --exit` is done. With a `term`, the engine runs only while
  // that lasts, so a deposed leader starts nothing and renews no node's lease.
  Driver(std::shared_ptr<const config::Settings> settings, node::Node& node,
         std::function<void()> on_exit, const Term* term);
  ~Driver();

  // Gives the engine the node's reports, runs `action`, and steps it. Passes an exception on.
  void change(Action action) { run(action, /*takes_reports=*/true); }
  // The same, but leaves the node's reports to the threads that made them, which have them in their
  // CPU's cache.
  void add_work(Action action) { run(action, /*takes_reports=*/false); }
  // Only takes the lock, for an action from which nothing follows.
  void inspect(Action action);

  // The same, for actions that return something.
  template <class Function>
  auto ask(Function function) {
    std::optional<decltype(function(std::declval<engine::State&>()))> result;
    change([&](engine::State& state) { result.emplace(function(state)); });
    return std::move(*result);
  }
  template <class Function>
  auto read(Function function) {
    const MutexLock lock(mutex_);
    return function(state_);
  }

  // For the store's thread. Waits until a commit is due, and begins it. Returns nothing at
  // `until`, after wake_committer(), or once stop_waiting() has been called and nothing is left to
  // commit.
  std::optional<engine::Commit> next_commit(model::Time until);
  void stop_waiting();
  void wake_committer();

  // For blocking work that nobody waits for.
  void in_background(std::function<void()> work) { janitor_.execute(std::move(work)); }

 private:
  // What a change leaves to do after the lock is released.
  struct DeferredEffects {
    std::vector<engine::WaiterPtr> to_wake;
    std::vector<engine::TaskPtr> to_free;
    std::vector<model::AttemptId> output_to_remove;
    std::vector<std::string> warnings;
    bool has_orders = false;
    bool wakes_timers = false;
    bool wakes_committer = false;
    bool exit = false;
  };

  void run(Action action, bool takes_reports) ABSL_LOCKS_EXCLUDED(mutex_);
  bool deliver_reports() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  DeferredEffects step_engine() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void carry_out(const DeferredEffects& deferred) ABSL_LOCKS_EXCLUDED(mutex_);
  // False once the driver is being destroyed.
  bool await_next_step();
  // Steps the engine, with a reading of the machine if one is due.
  void take_timed_step();

  node::Node& node_;
  const std::function<void()> on_exit_;
  const Term* const term_;

  Mutex mutex_;
  engine::State state_ ABSL_GUARDED_BY(mutex_);
  std::vector<model::Report> reports_ ABSL_GUARDED_BY(mutex_);
  // When `timers` and `store` will wake by themselves, so that they are notified only of an earlier
  // deadline. The second is Time::min() while that thread is awake.
  model::Time next_step_ ABSL_GUARDED_BY(mutex_) = model::Time::max();
  model::Time committer_wakes_at_ ABSL_GUARDED_BY(mutex_) = model::Time::min();
  bool has_stopped_waiting_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_committer_woken_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_ending_ ABSL_GUARDED_BY(mutex_) = false;
  std::condition_variable_any step_moved_up_;
  std::condition_variable_any commit_moved_up_;

  LoadSampler load_sampler_;  // For `timers`.
  ThreadPool janitor_;
  std::thread thread_;
};

}  // namespace poold::service
