#include "engine/dependencies.h"

#include <fmt/format.h>

#include "engine/lifecycle.h"

namespace poold::engine {
namespace {

void cancel_because_of(State& state, Task& task, const Task& dependency) {
  state.journal.take_room(Bulk::kCancels, task);
  task.mutable_progress().cancelled_by = dependency.id;
  task.in_cascade = true;
  finish(state, task, v1::TASK_STATE_CANCELLED,
         fmt::format("its dependency {} ended as {}", dependency.id, word_for(dependency.state)));
}

}  // namespace

void hold_back(State& state, Task& task, Duration delay, std::span<const TaskPtr> dependencies) {
  task.links().obstacles = 1;  // Until all are counted.
  for (const TaskPtr& dependency : dependencies) {
    if (dependency->state == v1::TASK_STATE_SUCCEEDED) continue;
    if (is_final(dependency->state)) return cancel_because_of(state, task, *dependency);
    dependency->links().dependents.push_back(task.id);
    ++task.links().obstacles;
  }
  if (delay > Duration::zero()) {
    ++task.links().obstacles;
    set_timer(state, task, state.now + delay);
  }
  clear_obstacle(state, task);
}

// The new reason is not worth a write: after a restart, the task comes to this point again.
void clear_obstacle(State& state, Task& task) {
  if (--task.links().obstacles > 0) return;
  task.queued_at = state.now;
  task.mutable_progress().reason = kWaitingForRoom;
  task.pool()->scheduler.add_due(task);
  state.touch(*task.pool());
}

void end_unstarted(State& state, Task& task, v1::TaskState final_state, const std::string& reason) {
  if (task.maybe_links) {
    for (const TaskId id : task.links().dependencies) {
      const Task* dependency = state.find(id);
      if (dependency == nullptr || dependency->state <= v1::TASK_STATE_SUCCEEDED) continue;
      return cancel_because_of(state, task, *dependency);
    }
  }
  state.journal.take_room(Bulk::kCancels, task);
  finish(state, task, final_state, reason);
}

void release_dependents(State& state) {
  while (!state.ended_dependencies.empty() && state.can_work()) {
    EndedDependency& ended = state.ended_dependencies.front();
    Task* task = state.find(ended.dependents.back());
    if (task != nullptr && task->state == v1::TASK_STATE_WAITING) {
      if (ended.task->state == v1::TASK_STATE_SUCCEEDED) {
        clear_obstacle(state, *task);
      } else if (state.can_write(Bulk::kCancels, *task)) {
        cancel_because_of(state, *task, *ended.task);
      } else {
        return;
      }
    }
    --state.work_left;
    ended.dependents.pop_back();
    if (ended.dependents.empty()) state.ended_dependencies.pop_front();
  }
  auto& held_back = state.ends_held_back;
  for (; !held_back.empty() && state.ended_dependencies.empty() && state.can_work();
       --state.work_left) {
    announce_end(state, *held_back.front());
    held_back.pop_front();
  }
}

}  // namespace poold::engine
