#include "engine/feed.h"

#include "engine/fleet.h"

namespace poold::engine {
namespace {

// A task mostly changes three times, so this has room for all the ids that a message can name.
constexpr std::size_t kMostChangesKept = 4096;
// How many logs of changes may be kept, beyond one for each pool that exists.
constexpr std::size_t kMostSpareLogs = 256;

void wake_sleepers(State& state, Feed::Sleepers& sleepers) {
  if (sleepers.empty()) return;
  for (const ChangeWatcherPtr& sleeper : sleepers) state.wake(sleeper);
  sleepers.clear();
}

Feed::PoolLog& changed_log(State& state, const std::string& pool) {
  Feed& feed = state.feed;
  auto found = feed.pools.find(pool);
  if (found == feed.pools.end()) {
    if (feed.pools.size() >= state.pools.size() + kMostSpareLogs) {
      feed.pools.clear();
      feed.pools_dropped_at = ++feed.serial;
    }
    found = feed.pools.try_emplace(pool).first;
    wake_sleepers(state, feed.sleepers);
  }
  found->second.changed_at = ++feed.serial;
  wake_sleepers(state, found->second.sleepers);
  return found->second;
}

void take_from_log(const Feed::PoolLog& log, std::uint64_t after, Changes& changes) {
  changes.pools |= log.changed_at > after;
  const auto unseen =
      std::ranges::upper_bound(log.entries, after, {}, &Feed::PoolLog::Entry::serial);
  changes.any_task |= log.dropped_through > after ||
                      changes.tasks.size() + (log.entries.end() - unseen) > kMostChangesKept;
  if (changes.any_task) return changes.tasks.clear();
  for (auto entry = unseen; entry != log.entries.end(); ++entry)
    changes.tasks.push_back(entry->task);
}

}  // namespace

void add_watcher(State& state, ChangeWatcher& watcher) {
  ++state.feed.watchers;
  watcher.taken_through = state.feed.serial;
}

void remove_watcher(State& state, const ChangeWatcherPtr& watcher) {
  Feed& feed = state.feed;
  if (--feed.watchers == 0) feed.pools.clear();
  feed.sleepers.erase(watcher);
  for (auto& [name, log] : feed.pools) log.sleepers.erase(watcher);
}

Changes take_changes(State& state, const ChangeWatcherPtr& watcher, const model::Caller& caller) {
  Feed& feed = state.feed;
  const std::uint64_t after = std::exchange(watcher->taken_through, feed.serial);
  Changes changes{.any_task = feed.pools_dropped_at > after,
                  .nodes = feed.nodes_changed_at > after,
                  .schedules = feed.schedules_changed_at > after};
  for (const auto& [name, log] : feed.pools) {
    if (caller.may_see(name)) take_from_log(log, after, changes);
  }
  for_each_node(state, [&](const Node& node) {
    changes.nodes |= node.changed_at > after && is_listed_for(caller, node);
  });
  for (const auto& [name, schedule] : state.schedules.by_name) {
    changes.schedules |= schedule.changed_at > after && is_listed_for(caller, schedule);
  }
  if (!changes.empty()) return changes;
  feed.sleepers.insert(watcher);
  for (auto& [name, log] : feed.pools) {
    if (caller.may_see(name)) log.sleepers.insert(watcher);
  }
  return changes;
}

void note_task_change(State& state, const Task& task) {
  if (state.feed.is_watched()) note_task_change(state, task.spec().pool(), task.id);
}

void note_task_change(State& state, const std::string& pool, TaskId task) {
  if (!state.feed.is_watched()) return;
  Feed::PoolLog& log = changed_log(state, pool);
  if (!log.entries.empty() && log.entries.back().task == task) log.entries.pop_back();
  log.entries.push_back({log.changed_at, task});
  if (log.entries.size() <= kMostChangesKept) return;
  log.dropped_through = log.entries.front().serial;
  log.entries.pop_front();
}

void note_pool_change(State& state, const std::string& pool) {
  if (state.feed.is_watched()) changed_log(state, pool);
}

void note_node_change(State& state, Node* node) {
  Feed& feed = state.feed;
  if (!feed.is_watched()) return;
  (node != nullptr ? node->changed_at : feed.nodes_changed_at) = ++feed.serial;
  wake_sleepers(state, feed.sleepers);
}

void note_schedule_change(State& state, Schedule* schedule) {
  Feed& feed = state.feed;
  if (!feed.is_watched()) return;
  (schedule != nullptr ? schedule->changed_at : feed.schedules_changed_at) = ++feed.serial;
  wake_sleepers(state, feed.sleepers);
}

}  // namespace poold::engine
