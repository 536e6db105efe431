#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <array>
#include <atomic>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>

#include "exec/handlers.h"
#include "pool/thread_pool.h"
#include "task/histogram.h"
#include "task/inbox.h"
#include "task/task.h"

// All that the engine's lock guards. A function that takes a State& runs under that lock.
namespace poold::task {

class Engine;
class Journal;

// The configuration in force. A reload replaces it whole.
struct Setup {
  config::Settings settings;
  exec::Handlers handlers;
};

// What an attempt runs under. It keeps the terms that it started with.
struct Terms {
  exec::PoolProfile profile;
  std::shared_ptr<const Setup> setup;
};

struct Pool {
  const v1::PoolConfig& config() const { return terms->profile.config; }
  std::uint64_t started_or_queued() const {
    return tasks_in[v1::TASK_STATE_QUEUED] + tasks_in[v1::TASK_STATE_RUNNING];
  }
  std::uint64_t unfinished() const {
    return started_or_queued() + tasks_in[v1::TASK_STATE_WAITING];
  }

  std::string name;
  std::shared_ptr<const Terms> terms;
  std::optional<v1::PoolConfig> configured;  // What the file said when it was last applied.
  v1::PoolState state = v1::POOL_STATE_RUNNING;
  bool paused = false;
  bool dormant = false;  // Gone from the file, and here only to keep its tasks.

  // Who gets the next free place: first tasks that were accepted earlier, by priority (ended ones
  // are skipped), then submissions in order of arrival.
  absl::btree_multimap<std::int32_t, TaskPtr, std::greater<>> due;
  std::list<std::shared_ptr<Submission>> line;
  std::uint64_t bytes_in_line = 0;
  std::atomic<bool> has_waiters{false};  // Whether either has any. Read without the lock.
  bool filling = false;
  Cleanup thread_retry;

  // How many tasks are in each state now, or for a final state, have reached it.
  std::array<std::uint64_t, v1::TaskState_ARRAYSIZE> tasks_in{};
  std::uint64_t on_caller = 0;
  std::uint64_t completed = 0;
  std::uint64_t rejected = 0;
  std::uint64_t caller_runs = 0;
  Histogram queue_wait;
  Histogram run_time;

  // Last, so that its workers are gone before the rest is. Never destroyed under the lock.
  std::shared_ptr<ThreadPool> threads;
};

// Ended tasks that are not durable, oldest first.
struct History {
  struct Entry {
    TaskPtr task;
    std::uint64_t record_bytes;
    std::uint64_t file_bytes;
  };
  std::deque<Entry> entries;
  std::uint64_t record_bytes = 0;
  std::uint64_t file_bytes = 0;
  std::vector<TaskPtr> overdue;  // Beyond the bounds, but pinned.
};

// Tasks start only while serving, so that a start that fails costs none of them.
enum class Phase { kStarting, kServing, kStopping, kRestarting };

using TaskTable = absl::btree_map<TaskId, TaskPtr>;

struct State {
  const config::Settings& settings() const { return setup->settings; }
  TaskTable& table_for(const Task& task) { return task.durable ? durable_tasks : volatile_tasks; }
  // Null unless the task is in memory.
  TaskPtr find(TaskId id) const;
  // In order of id within each table.
  std::vector<TaskPtr> unfinished_tasks() const;

  Engine& engine;
  Journal& journal;
  std::shared_ptr<const Setup> setup;
  Phase phase = Phase::kStarting;
  bool exit_when_terminated = false;

  TaskTable durable_tasks;   // Until their end is stored.
  TaskTable volatile_tasks;  // Until they leave the history.
  History history;
  absl::flat_hash_map<TaskId, std::uint32_t> pins;  // Tasks that retention must leave alone.
  TaskId next_id = 1;
  // The store knows that ids below this may have been used, once `lease_ticket` is committed.
  TaskId leased_ids = 0;
  Ticket lease_ticket = 0;
  std::uint64_t unfinished_count = 0;
  std::uint64_t unfinished_bytes = 0;
  std::uint64_t on_caller = 0;

  std::map<std::string, std::shared_ptr<Pool>, std::less<>> pools;
  std::vector<InboxPtr> termination_watchers;
  absl::InlinedVector<InboxPtr, 2> to_wake;  // As soon as the lock is released.
};

}  // namespace poold::task
