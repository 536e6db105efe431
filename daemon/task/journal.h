#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "store/store.h"
#include "task/retention.h"
#include "task/state.h"

namespace poold::task {

// Writes changes to the store on a thread of its own. Each commit takes all that has been noted
// since the last, so many changes share one sync, and the store always holds a state that the
// engine really was in.
//
// When a commit fails, tasks that were never stored are withdrawn, and the other changes are tried
// again until the disk takes them.
class Journal {
 public:
  // Called under the engine's lock. `failure` is empty if the commit succeeded.
  using Callback = std::function<void(State&, const std::string& failure)>;

  explicit Journal(Engine& engine);

  void start();
  // Commits what is left and empties the write-ahead log.
  void stop();
  // Starts a commit if anything is noted. Call it without the engine's lock.
  void hurry();

  // The rest need the engine's lock.
  void note(const TaskPtr& task);
  void note_record(store::RecordKind kind, const std::string& name,
                   std::optional<std::string> record);
  Ticket note_next_id(TaskId id);

  // Covers everything noted so far.
  Ticket latest() const { return has_changes_ ? open_ : open_ - 1; }
  bool is_committed(Ticket ticket) const { return ticket <= committed_; }
  // For a ticket that is not committed: calls back once that has been tried.
  void after(Ticket ticket, Callback callback);

  // Why the latest commit failed, or empty.
  const std::string& failure() const { return failure_; }
  const Histogram& latency() const { return latency_; }

 private:
  struct Batch {
    std::vector<TaskPtr> tasks;
    store::Changes changes;
  };

  void touch();
  void run();
  // False once it is time to stop.
  bool await_work(Duration patience);
  // How many tasks it wrote, or nothing if it failed.
  std::optional<std::size_t> commit();
  void capture(Batch& batch);
  void settle(State& state, Batch& batch);
  void put_back(State& state, Batch& batch);

  Engine& engine_;
  Retention retention_;  // The thread's.

  // Guarded by the engine's lock.
  Batch noted_;
  bool has_changes_ = false;
  Ticket open_ = 1;
  Ticket committed_ = 0;
  std::vector<Callback> after_open_;
  std::vector<Callback> after_current_;
  std::string failure_;
  Histogram latency_;

  std::atomic<bool> needs_hurry_{false};
  std::mutex mutex_;
  std::condition_variable_any hurried_;
  bool has_work_ = false;  // Guarded by mutex_.
  std::stop_source stop_;
  std::thread thread_;
};

}  // namespace poold::task
