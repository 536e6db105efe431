#include "engine/history.h"

namespace poold::engine {
namespace {

void evict(State& state, TaskPtr task) {
  if (state.history.pins.contains(task->id))
    return state.history.overdue.push_back(std::move(task));
  forget(state, *task);
  state.effects.forgotten.push_back(std::move(task));
}

void trim_history(State& state, model::WallTime ended_since) {
  History& history = state.history;
  const config::Retention& bounds = state.settings->retention;
  for (; !history.tasks.empty(); history.tasks.pop_front()) {
    TaskPtr& oldest = history.tasks.front();
    if (history.tasks.size() <= bounds.max_memory_tasks &&
        history.bytes <= bounds.max_memory_bytes && history.file_bytes <= bounds.max_bytes &&
        (ended_since == 0 || oldest->progress().end_time >= ended_since)) {
      return;
    }
    history.bytes -= oldest->bytes();
    history.file_bytes -= oldest->progress().file_bytes();
    evict(state, std::move(oldest));
  }
}

}  // namespace

void remember(State& state, Task& task) {
  state.history.tasks.emplace_back(task);
  state.history.bytes += task.bytes();
  state.history.file_bytes += task.progress().file_bytes();
  trim_history(state, /*ended_since=*/0);
}

void review_history(State& state) {
  for (TaskPtr& task : std::exchange(state.history.overdue, {})) evict(state, std::move(task));
  trim_history(state, state.wall_now - state.settings->retention.max_age.count());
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
