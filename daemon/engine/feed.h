#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <deque>
#include <string>

#include "engine/mailbox.h"
#include "model/caller.h"

// The feed of changes. Each change gets a serial, and a watcher knows the latest that it has taken.
// So a change costs the same however many watch, and nothing is kept while nobody does.
namespace poold::engine {

struct Node;
struct Schedule;
struct State;

// It is woken once, by the first change after a take_changes() that found none.
struct ChangeWatcher : Waiter {
  std::uint64_t taken_through = 0;
};

using ChangeWatcherPtr = std::shared_ptr<ChangeWatcher>;

struct Feed {
  using Sleepers = absl::flat_hash_set<ChangeWatcherPtr>;

  struct PoolLog {
    struct Entry {
      std::uint64_t serial;
      TaskId task;
    };

    std::deque<Entry> entries;  // The latest, oldest first.
    std::uint64_t dropped_through = 0;
    std::uint64_t changed_at = 0;
    Sleepers sleepers;
  };

  bool is_watched() const { return watchers > 0; }

  std::size_t watchers = 0;
  std::uint64_t serial = 0;
  // By name, as tasks outlast their pool. The empty name is for tasks whose pool is not known.
  absl::flat_hash_map<std::string, PoolLog> pools;
  std::uint64_t pools_dropped_at = 0;
  // For a change to a list as a whole. Each node and schedule has a serial of its own too.
  std::uint64_t nodes_changed_at = 0;
  std::uint64_t schedules_changed_at = 0;
  Sleepers sleepers;  // For all but a change in a pool that has a log.
};

// What a caller has to read again.
struct Changes {
  bool empty() const { return !(pools || any_task || nodes || schedules); }

  std::vector<TaskId> tasks;  // In no order, and with repeats.
  bool any_task = false;      // There were too many for `tasks`.
  bool pools = false;         // They may have changed, as they have with any of their tasks.
  bool nodes = false;
  bool schedules = false;
};

void add_watcher(State& state, ChangeWatcher& watcher);
void remove_watcher(State& state, const ChangeWatcherPtr& watcher);
// Those that the caller may see, since the watcher was added or last took them.
Changes take_changes(State& state, const ChangeWatcherPtr& watcher, const model::Caller& caller);

void note_task_change(State& state, const Task& task);
void note_task_change(State& state, const std::string& pool, TaskId task);
void note_pool_change(State& state, const std::string& pool);
// Null stands for the whole list.
void note_node_change(State& state, Node* node);
void note_schedule_change(State& state, Schedule* schedule);

}  // namespace poold::engine
