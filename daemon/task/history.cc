#include "task/history.h"

#include "task/engine.h"
#include "task/lifecycle.h"

namespace poold::task {
namespace {

void forget(State& state, const TaskPtr& task) {
  if (state.pins.contains(task->id)) return state.history.overdue.push_back(task);
  drop_claim(*task);
  state.volatile_tasks.erase(task->id);
  if (task->file_bytes() == 0) return;
  state.engine.timers.post([&engine = state.engine, task] {
    remove_output(engine.state_dir, task->id, task->progress().attempts_size());
  });
}

}  // namespace

void remember(State& state, const TaskPtr& task) {
  History& history = state.history;
  const History::Entry& entry =
      history.entries.emplace_back(History::Entry{task, task->record_bytes(), task->file_bytes()});
  history.record_bytes += entry.record_bytes;
  history.file_bytes += entry.file_bytes;
  trim_history(state, /*thoroughly=*/false);
}

void trim_history(State& state, bool thoroughly) {
  History& history = state.history;
  const config::Retention& bounds = state.settings().retention;
  const std::int64_t ended_since = thoroughly ? wall_clock_now() - bounds.max_age.count() : 0;
  if (thoroughly) {
    for (const TaskPtr& task : std::exchange(history.overdue, {})) forget(state, task);
  }
  for (; !history.entries.empty(); history.entries.pop_front()) {
    const History::Entry& oldest = history.entries.front();
    if (history.entries.size() <= bounds.max_memory_tasks &&
        history.record_bytes <= bounds.max_memory_bytes && history.file_bytes <= bounds.max_bytes &&
        (!thoroughly || oldest.task->progress().end_time() >= ended_since)) {
      return;
    }
    history.record_bytes -= oldest.record_bytes;
    history.file_bytes -= oldest.file_bytes;
    forget(state, oldest.task);
  }
}

void pin(State& state, std::span<const TaskId> ids) {
  for (const TaskId id : ids) ++state.pins[id];
}

void unpin(State& state, std::span<const TaskId> ids) {
  for (const TaskId id : ids) {
    if (const auto found = state.pins.find(id); --found->second == 0) state.pins.erase(found);
  }
}

Cleanup hold_pins(Engine& engine, std::vector<TaskId> ids) {
  pin(*engine.lock(), ids);
  return Cleanup([&engine, ids = std::move(ids)] { unpin(*engine.lock(), ids); });
}

}  // namespace poold::task
