#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "exec/command.h"
#include "store/store.h"
#include "task/journal.h"
#include "task/request_ids.h"
#include "task/state.h"
#include "task/timers.h"

namespace poold::task {

// Holds the engine's lock, and is the only way to a State. Whoever the holder has given work to is
// woken after the release, so that they do not wake only to wait.
class Locked {
 public:
  explicit Locked(Engine& engine);
  ~Locked() { unlock(); }
  Locked(const Locked&) = delete;

  State& operator*() const;
  State* operator->() const { return &**this; }

  void unlock();
  // Lets the changes wait for the next unlock() or Journal::hurry(), which the caller must ensure.
  void unlock_without_committing();

 private:
  Engine& engine_;
  std::unique_lock<std::mutex> lock_;
};

// Owns the tasks and pools, and the threads that serve them. The other files of this folder are
// the operations on it. Thread-safe. Its lock is taken before any other, and is never held while
// waiting for the disk or a process.
class Engine {
 public:
  // Opens the store and takes up the work in it, to go on at begin_serving(). Throws
  // std::runtime_error, or for a bad plugin std::invalid_argument. `exit_wanted` is called, under
  // the lock, when `shutdown --exit` is done.
  Engine(config::Settings settings, exec::KeeperLink& keeper, std::function<void()> exit_wanted);
  // Waits for queued and running tasks.
  ~Engine();

  Locked lock() { return Locked(*this); }

  // From memory, else the store; null if there is no such task. May block on the disk.
  TaskPtr find(TaskId id);
  // Empty for a null task.
  Snapshot snapshot(TaskPtr task);
  std::shared_ptr<const Setup> setup() { return lock()->setup; }

  const std::filesystem::path state_dir;
  exec::KeeperLink& keeper;
  const std::function<void()> exit_wanted;
  exec::CommandExecutor commands;
  RequestIds request_ids;
  Timers timers;

 private:
  const std::unique_ptr<store::Store> store_;

 public:
  store::Store& store;
  Journal journal;
  std::unique_ptr<ThreadPool> callers;  // The threads on which caller_runs runs.

 private:
  friend class Locked;

  std::mutex mutex_;
  State state_;
};

inline State& Locked::operator*() const { return engine_.state_; }

}  // namespace poold::task
