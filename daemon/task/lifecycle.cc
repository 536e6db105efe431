#include "task/lifecycle.h"

#include <fmt/format.h>

#include "task/admission.h"
#include "task/engine.h"
#include "task/history.h"
#include "task/room.h"
#include "task/shutdown.h"

namespace poold::task {
namespace {

void clear_obstacle(State& state, const TaskPtr& task) {
  if (task->state == v1::TASK_STATE_WAITING && --task->ties().obstacles == 0) make_due(state, task);
}

// Returns the task's dependents.
std::vector<TaskId> close(State& state, const TaskPtr& task, v1::TaskState final_state,
                          std::string reason) {
  stored::Progress& progress = task->mutable_progress();
  if (reason != progress.reason()) progress.set_reason(std::move(reason));
  progress.set_end_time(std::max(wall_clock_now(), task->submit_time));
  set_on_caller(state, *task, false);
  set_state(state, task, final_state);
  if (task->withdrawn) --task->pool->tasks_in[final_state];
  task->pool = nullptr;
  --state.unfinished_count;
  state.unfinished_bytes -= task->spec.size();

  std::vector<TaskId> dependents;
  if (Ties* ties = task->maybe_ties.get()) {
    ties->timer = {};
    unpin(state, std::exchange(ties->pinned_dependencies, {}));
    dependents.swap(ties->dependents);
  }
  if (!task->durable || task->withdrawn) publish(state, task);
  if (!task->durable) remember(state, task);
  return dependents;
}

std::vector<TaskId> cancel_for(State& state, const TaskPtr& task, const Task& dependency) {
  task->mutable_progress().set_cancelled_by(dependency.id);
  return close(
      state, task, v1::TASK_STATE_CANCELLED,
      fmt::format("its dependency {} ended as {}", dependency.id, word_for(dependency.state)));
}

// With a list of work instead of recursion, as a chain can be any length.
void pass_on(State& state, const TaskPtr& ended, std::vector<TaskId> dependents) {
  std::vector<std::pair<TaskPtr, std::vector<TaskId>>> work;
  work.emplace_back(ended, std::move(dependents));
  while (!work.empty()) {
    const auto [dependency, ids] = std::move(work.back());
    work.pop_back();
    for (const TaskId id : ids) {
      const TaskPtr task = state.find(id);
      if (!task || task->state != v1::TASK_STATE_WAITING) continue;
      if (dependency->state == v1::TASK_STATE_SUCCEEDED) {
        clear_obstacle(state, task);
      } else {
        work.emplace_back(task, cancel_for(state, task, *dependency));
      }
    }
  }
}

}  // namespace

void enrol(State& state, Pool& pool, const TaskPtr& task) {
  task->pool = &pool;
  ++pool.tasks_in[task->state];
  ++state.unfinished_count;
  state.unfinished_bytes += task->spec.size();
  TaskTable& table = state.table_for(*task);
  table.emplace_hint(table.end(), task->id, task);
}

void set_state(State& state, const TaskPtr& task, v1::TaskState next) {
  --task->pool->tasks_in[task->state];
  ++task->pool->tasks_in[task->state = next];
  state.journal.note(task);
}

void set_on_caller(State& state, Task& task, bool on_caller) {
  if (task.on_caller == on_caller) return;
  task.on_caller = on_caller;
  for (std::uint64_t* count : {&state.on_caller, &task.pool->on_caller})
    on_caller ? ++*count : --*count;
}

void hold_back(State& state, const TaskPtr& task, Duration delay,
               std::span<const TaskPtr> dependencies) {
  Ties& ties = task->ties();
  ties.obstacles = 1;  // Until all are counted.
  for (const TaskPtr& dependency : dependencies) {
    if (dependency->state == v1::TASK_STATE_SUCCEEDED) continue;
    if (is_final(dependency->state))
      return pass_on(state, task, cancel_for(state, task, *dependency));
    dependency->ties().dependents.push_back(task->id);
    ++ties.obstacles;
  }
  if (delay > Duration::zero()) {
    ++ties.obstacles;
    ties.timer = state.engine.timers.after(delay, [&engine = state.engine, id = task->id] {
      const auto locked = engine.lock();
      if (const TaskPtr delayed = locked->find(id)) clear_obstacle(*locked, delayed);
    });
  }
  clear_obstacle(state, task);
}

void end(State& state, const TaskPtr& task, v1::TaskState final_state, std::string reason) {
  Pool& pool = *task->pool;
  std::vector<TaskId> dependents = close(state, task, final_state, std::move(reason));
  if (!dependents.empty()) pass_on(state, task, std::move(dependents));
  finish_drain_if_done(state, pool);
}

void publish(State& state, const TaskPtr& task) {
  task->published = true;
  Ties* ties = task->maybe_ties.get();
  if (ties == nullptr) return;
  for (InboxPtr& inbox : ties->watchers) {
    if (inbox->add(Snapshot(task))) state.to_wake.push_back(std::move(inbox));
  }
  ties->watchers.clear();
  if (ties->held_submission) {
    state.engine.timers.post([&engine = state.engine, held = std::move(ties->held_submission)] {
      submit(*engine.lock(), held);
    });
  }
  if (!ties->claim && ties->custody.empty()) task->maybe_ties.reset();
}

void drop_claim(Task& task) {
  Ties* ties = task.maybe_ties.get();
  if (ties == nullptr || !ties->claim) return;
  ties->claim.reset();
  const bool is_plain = task.state == v1::TASK_STATE_QUEUED && ties->watchers.empty() &&
                        ties->dependents.empty() && ties->pinned_dependencies.empty() &&
                        ties->custody.empty() && !ties->held_submission;
  if (is_plain) task.maybe_ties.reset();
}

void watch(State& state, const TaskPtr& task, const InboxPtr& inbox) {
  if (task->published) {
    if (inbox->add(Snapshot(task))) state.to_wake.push_back(inbox);
    return;
  }
  auto& watchers = task->ties().watchers;
  // Only when it would have to grow, which keeps this constant time on average.
  if (watchers.size() == watchers.capacity()) {
    const auto is_closed = [](const InboxPtr& other) { return other->is_closed(); };
    watchers.erase(std::remove_if(watchers.begin(), watchers.end(), is_closed), watchers.end());
  }
  watchers.push_back(inbox);
}

void announce_attempt(State& state, const Task& task) {
  if (!task.maybe_ties) return;
  for (const InboxPtr& inbox : task.maybe_ties->watchers) {
    if (inbox->interest() == Inbox::Interest::kAttempts) state.to_wake.push_back(inbox);
  }
}

}  // namespace poold::task
