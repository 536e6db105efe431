#include "engine/history.h"

namespace poold::engine {
namespace {

void evict(State& state, History::Entry& entry) {
  if (state.history.pins.contains(entry.id))
    return state.history.overdue.push_back(std::move(entry));
  note_task_change(state, *entry.task);
  if (entry.has_claim) release_claim(state, *entry.task);
  if (entry.file_bytes > 0) state.effects.output_to_remove.push_back(entry.task->latest_attempt());
  state.effects.to_free.push_back(std::move(entry.task));
  if (auto held = state.volatile_tasks.extract(entry.id)) {
    state.effects.to_free.push_back(std::move(held.mapped()));
  }
}

void trim_history(State& state, model::WallTime ended_since) {
  History& history = state.history;
  const config::Retention& bounds = state.settings->retention;
  for (; !history.entries.empty(); history.entries.pop_front()) {
    History::Entry& oldest = history.entries.front();
    if (history.entries.size() <= bounds.max_memory_tasks &&
        history.bytes <= bounds.max_memory_bytes && history.file_bytes <= bounds.max_bytes &&
        (ended_since == 0 || oldest.task->progress().end_time >= ended_since)) {
      return;
    }
    history.bytes -= oldest.bytes;
    history.file_bytes -= oldest.file_bytes;
    evict(state, oldest);
  }
}

}  // namespace

void remember(State& state, Task& task) {
  const History::Entry& entry = state.history.entries.emplace_back(
      History::Entry{TaskPtr(task), task.id, task.bytes(), task.progress().file_bytes(),
                     task.maybe_links && task.links().claim != nullptr});
  state.history.bytes += entry.bytes;
  state.history.file_bytes += entry.file_bytes;
  trim_history(state, /*ended_since=*/0);
}

void review_history(State& state) {
  for (History::Entry& entry : std::exchange(state.history.overdue, {})) evict(state, entry);
  trim_history(state, state.wall_now - state.settings->retention.max_age.count());
}

std::size_t evict_early(State& state, std::span<const TaskId> ids) {
  History& history = state.history;
  auto& entries = history.entries;
  const auto leaving =
      std::stable_partition(entries.begin(), entries.end(), [&](const auto& entry) {
        return !std::ranges::binary_search(ids, entry.id) || history.pins.contains(entry.id);
      });
  for (auto entry = leaving; entry != entries.end(); ++entry) {
    history.bytes -= entry->bytes;
    history.file_bytes -= entry->file_bytes;
    evict(state, *entry);
  }
  const std::size_t count = entries.end() - leaving;
  entries.erase(leaving, entries.end());
  return count;
}

void forget(State& state, Task& task) {
  release_claim(state, task);
  state.table_for(task).erase(TaskId{task.id});  // A copy, as this can free the task.
}

void release_claim(State& state, Task& task) {
  if (!task.maybe_links) return;
  state.claims.release(std::exchange(task.links().claim, nullptr));
  task.trim_links();
}

void pin(State& state, std::span<const TaskId> ids) {
  for (const TaskId id : ids) ++state.history.pins[id];
}

void unpin(State& state, std::span<const TaskId> ids) {
  auto& pins = state.history.pins;
  for (const TaskId id : ids) {
    if (const auto found = pins.find(id); --found->second == 0) pins.erase(found);
  }
}

bool allow_pruning(State& state, TaskId id) {
  auto& being_pruned = state.history.being_pruned;
  if (!state.history.pins.contains(id)) being_pruned.insert(id);
  return being_pruned.contains(id);
}

}  // namespace poold::engine
