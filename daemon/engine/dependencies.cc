#include "engine/dependencies.h"

#include <fmt/format.h>

#include "engine/history.h"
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

// For a dependency that has ended.
bool fails(const Task& dependency, const Task& task) {
  if (dependency.state == v1::TASK_STATE_SUCCEEDED) return false;
  const Links& links = *task.maybe_links;
  const auto strict = std::span(links.dependencies).first(links.must_succeed);
  return std::ranges::find(strict, dependency.id) != strict.end();
}

}  // namespace

std::string_view reason_to_wait(bool has_delay, bool has_dependencies) {
  return !has_dependencies ? "waiting for its delay"
         : has_delay       ? "waiting for its delay and dependencies"
                           : "waiting for its dependencies";
}

void set_dependencies(State& state, Task& task, std::vector<TaskId> ids,
                      std::uint32_t must_succeed) {
  pin(state, ids);
  task.links().dependencies = std::move(ids);
  task.links().must_succeed = must_succeed;
}

void hold_back(State& state, Task& task, Duration delay, std::span<const TaskPtr> dependencies) {
  task.links().obstacles = 1;  // Until all are counted.
  for (const TaskPtr& dependency : dependencies) {
    if (!is_final(dependency->state)) {
      dependency->links().dependents.push_back(task.id);
      ++task.links().obstacles;
    } else if (fails(*dependency, task)) {
      return cancel_because_of(state, task, *dependency);
    }
  }
  task.links().obstacles += task.progress().is_held;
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
  note_task_change(state, task);
  task.pool()->scheduler.add_due(task);
  state.touch(*task.pool());
}

void end_unstarted(State& state, Task& task, v1::TaskState final_state, const std::string& reason) {
  if (task.maybe_links) {
    const Links& links = task.links();
    for (const TaskId id : std::span(links.dependencies).first(links.must_succeed)) {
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
      if (!fails(*ended.task, *task)) {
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
