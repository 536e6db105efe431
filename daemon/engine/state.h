#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/node_hash_map.h>

#include <deque>
#include <map>
#include <random>

#include "engine/feed.h"
#include "engine/hook.h"
#include "engine/journal.h"
#include "engine/pool.h"
#include "engine/schedule.h"
#include "engine/sweep.h"
#include "engine/tally.h"

// The engine is this state, and the functions of this folder that change it. They do no I/O, read
// no clock, take no lock and make no thread. Whoever drives them sets `now`, calls some, calls
// step(), and carries out `effects`.
namespace poold::engine {

// What the engine wants done. Commits are fetched separately: see commits.h.
struct Effects {
  std::vector<model::Order>
      orders;  // For the server's own machine. A remote node's are in its Link.
  std::vector<WaiterPtr> to_wake;
  std::vector<TaskPtr> to_free;
  std::vector<model::AttemptId> output_to_remove;  // The last attempt of each task.
  std::vector<std::string> warnings;               // For the log.
  bool exit = false;                               // `shutdown --exit` is done.
};

// Tasks start only while serving, so that a start that fails costs none of them.
enum class Phase { kStarting, kServing, kStopping, kRestarting };

// What is held back until a commit has been tried, each with that commit's ticket.
struct AfterCommit {
  struct PendingReceipt {
    Ticket ticket;
    MailboxPtr mailbox;
    Receipt receipt;
    TaskPtr task;
  };
  struct PendingStart {
    Ticket ticket;
    TaskPtr task;
    std::uint32_t attempt;
  };
  struct PendingRelease {
    Ticket ticket;
    std::string remote_node;  // Empty for the server's own machine.
    model::AttemptId id;
  };

  std::vector<PendingReceipt> receipts;
  std::vector<PendingStart> starts;
  std::vector<PendingRelease> releases;
  std::vector<std::pair<Ticket, TaskPtr>> leases;  // Of the ids of tasks that are not durable.
  std::vector<std::pair<Ticket, std::shared_ptr<CommitWaiter>>> waiters;
};

// Ended tasks that are not durable, and what must not be pruned anywhere.
struct History {
  // The sizes are kept here, so that to evict a task does not read it under the lock.
  struct Entry {
    TaskPtr task;
    TaskId id;
    std::uint64_t bytes;
    std::uint64_t file_bytes;
    bool has_claim;
  };

  std::deque<Entry> entries;  // Oldest first.
  std::uint64_t bytes = 0;
  std::uint64_t file_bytes = 0;
  std::vector<Entry> overdue;  // Beyond the bounds, but pinned.
  absl::flat_hash_map<TaskId, std::uint32_t> pins;
  absl::flat_hash_set<TaskId> being_pruned;  // From the store. They count as gone.
};

// A task that has ended, with the dependents that have not been told yet.
struct EndedDependency {
  TaskPtr task;
  std::vector<TaskId> dependents;
};

// See earmarks.h.
struct Earmark {
  Task* task;
  Node* node;
  ResourceSet lacks;
  std::uint64_t made_after;  // This Pool::latest_start.
  // Worked out when first needed, and again once the node has gained room.
  model::WallTime promised_time = 0;
  std::uint64_t promised_as_of = 0;
};

using TaskTable = absl::btree_map<TaskId, TaskPtr>;

// How big operations are sliced, so that nothing else waits long.
struct Pace {
  int tasks_per_step = 2000;  // About a millisecond under the lock.
  // Each is a few milliseconds of writing. With more starts than admissions, a backlog drains.
  Journal::Shares rows_per_commit{1000, 1200, 500};
};

struct State {
  State(std::shared_ptr<const config::Settings> initial, model::NodeFacts facts, std::uint32_t seed,
        Pace its_pace = {});
  ~State();

  TaskTable& table_for(const Task& task) { return task.durable ? durable_tasks : volatile_tasks; }
  // Null unless the task is in memory.
  Task* find(TaskId id) const;
  model::WallTime wall_time(Time time) const { return wall_now + Duration(time - now).count(); }

  // Whether this step may deal with one more task, and with one that it would have to store.
  bool can_work() const { return work_left > 0; }
  bool can_write(Bulk work, const Task& task) const {
    return can_work() && journal.has_room(work, task);
  }

  // Has step() look at the pool. Whatever may let it start, admit or finish anything calls this.
  void touch(Pool& pool);
  // Likewise by then, or when a node next gains room.
  void touch_at(Pool& pool, Time deadline);
  void touch_on_room(Pool& pool);
  // An order for a node that is not connected is dropped, and made up for when it joins again.
  void send(Node& node, model::Order order, Task* to_keep = nullptr);
  void wake(WaiterPtr waiter) { effects.to_wake.push_back(std::move(waiter)); }

  const Pace pace;
  Time now;
  model::WallTime wall_now = 0;
  std::minstd_rand random;
  Effects effects;

  std::shared_ptr<const config::Settings> settings;
  Phase phase = Phase::kStarting;
  bool exit_when_terminated = false;
  bool holds_worker_calls = false;  // So that a restart finds none in flight.

  std::map<std::string, Pool, std::less<>> pools;
  std::vector<MailboxPtr> termination_watchers;
  Schedules schedules;
  Hooks hooks;

  Node local;
  absl::node_hash_map<std::string, Node> nodes;  // The remote ones.
  // The pools that a node's token is for. An empty name stands for all.
  std::set<std::string> pools_expecting_nodes;
  absl::flat_hash_map<std::string, model::WallTime> node_end_times;  // See end_times.h.
  bool has_fleet_changed = false;
  std::uint64_t latest_roll = 0;  // Its id.
  ResourceNames resource_names;
  std::map<std::uint64_t, std::size_t> resource_names_by_token;  // How many its nodes have added.
  std::array<double, ResourceNames::kMost> resource_totals{};

  // See placement.h.
  std::uint64_t room_clock = 0;
  std::list<Node*> nodes_with_room;
  std::vector<Pool*> pools_lacking_room;
  std::vector<Earmark> earmarks;
  std::uint64_t starts = 0;

  TaskTable durable_tasks;   // Until their end is stored.
  TaskTable volatile_tasks;  // Until they leave the history.
  absl::flat_hash_map<TaskId, Task*> running;
  History history;
  Claims claims;
  Tally tally;
  Feed feed;
  absl::node_hash_map<UniqueText, Task*> unique_tasks;
  std::uint64_t key_count = 0;
  std::uint64_t shape_count = 0;
  std::uint64_t unfinished_count = 0;
  std::uint64_t unfinished_bytes = 0;
  absl::flat_hash_map<std::string, std::uint64_t> unfinished_calls;  // By configured handler.
  std::uint64_t on_caller = 0;
  std::uint64_t caller_runs = 0;
  std::uint64_t unread_bytes = 0;  // In mailboxes.

  TaskId next_id = 1;
  // The store knows that ids below this may have been used, once `lease_ticket` is committed.
  TaskId leased_ids = 0;
  Ticket lease_ticket = 0;
  Journal journal{pace.rows_per_commit};
  AfterCommit after_commit;

  // What step() has to do.
  int work_left = pace.tasks_per_step;
  absl::btree_set<std::pair<Time, TaskId>> task_timers;
  absl::btree_set<std::pair<Time, std::string>> pool_timers;
  Time activity_due = Time::max();   // For the store.
  std::optional<Time> next_reading;  // Of the machine; see sizing.h.
  absl::btree_map<std::tuple<Time, Serial, std::string_view>, std::pair<Pool*, Key*>> key_timers;
  absl::btree_set<std::pair<Time, std::string>> node_timers;
  std::vector<SweepPtr> sweeps;
  std::deque<EndedDependency> ended_dependencies;
  std::deque<TaskPtr> ends_held_back;  // Until those are all told; see announce_end().
  std::deque<SubmissionPtr> unfinished_submissions;
  std::deque<Pool*> touched_pools;
};

}  // namespace poold::engine
