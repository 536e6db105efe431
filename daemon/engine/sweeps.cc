#include "engine/sweeps.h"

#include "engine/attempts.h"
#include "engine/dependencies.h"
#include "engine/edits.h"
#include "engine/lifecycle.h"
#include "engine/reservations.h"
#include "model/refusal.h"

namespace poold::engine {
namespace {

// One that would end the task comes before one that would edit it. Null if there is neither.
Sweep* sweep_to_change(const State& state, const Task& task) {
  Sweep* editor = nullptr;
  for (const SweepPtr& sweep : state.sweeps) {
    if (sweep->watcher || !sweep->is_ahead(task) || !sweep->selects(task)) continue;
    if (!sweep->editing) return sweep.get();
    editor = sweep.get();
  }
  return editor;
}

bool is_unstarted(const Task* task) {
  return task != nullptr && task->state < v1::TASK_STATE_RUNNING;
}

void refuse_edit(Editing& editing, TaskId id, v1::Error error) {
  if (++editing.refused_count > Editing::kMostRefusalsKept) return;
  editing.refusals.emplace_back(id, std::move(error));
}

// For a task that the sweep selects and has not reached.
void edit_selected(State& state, Sweep& sweep, Task& task) try {
  // The edit might otherwise take it out of the other sweep's selection.
  if (!sweep_to_change(state, task)->editing) {
    model::refuse(v1::ERROR_REASON_WRONG_STATE, "it is being cancelled");
  }
  if (edit_task(state, task, sweep.editing->edit, sweep.editing->check_rights)) {
    sweep.others.push_back(task.id);
  }
} catch (const model::Refusal& refusal) {
  refuse_edit(*sweep.editing, task.id, refusal.error());
}

// False if some are left.
bool edit_urgent(State& state, Sweep& sweep) {
  for (auto& urgent = sweep.editing->urgent; !urgent.empty(); urgent.erase(urgent.begin())) {
    Task* task = state.find(*urgent.begin());
    if (!is_unstarted(task) || task->place == Place::kReserved || !sweep.is_ahead(*task) ||
        !sweep.selects(*task)) {
      continue;
    }
    if (!state.can_write(Bulk::kCancels, *task)) return false;
    --state.work_left;
    edit_selected(state, sweep, *task);
    sweep.editing->taken_early.insert(task->id);
  }
  return true;
}

// False if it has to wait for the store.
bool visit_to_edit(State& state, Sweep& sweep, TaskId id) {
  Editing& editing = *sweep.editing;
  Task* task = state.find(id);
  if (editing.taken_early.erase(id) > 0) return true;
  if (is_unstarted(task) && sweep.selects(*task)) {
    if (!state.can_write(Bulk::kCancels, *task)) return false;
    edit_selected(state, sweep, *task);
  } else if (!sweep.only.empty()) {
    const bool runs = task != nullptr && task->state == v1::TASK_STATE_RUNNING;
    refuse_edit(
        editing, id,
        model::make_error(v1::ERROR_REASON_WRONG_STATE, runs ? "it is running" : "it has ended"));
  }
  return true;
}

// True once none of the sweep's tasks is reserved, so that each either runs or will not.
bool recall_selected(State& state, const Sweep& sweep) {
  bool is_clear = true;
  for (auto& [name, pool] : state.pools) {
    const auto is_selected = [&](const Task* task) {
      return sweep.is_ahead(*task) && sweep.selects(*task);
    };
    if (std::ranges::none_of(pool.scheduler.reserved(), is_selected)) continue;
    recall(state, pool);
    is_clear &= !pool.is_recalling;
  }
  return is_clear;
}

void stop_selected(State& state, Sweep& sweep) {
  std::vector<Task*> selected;
  for (const auto& [id, task] : state.running) {
    if (!task->withdrawn && sweep.is_ahead(*task) && sweep.selects(*task)) selected.push_back(task);
  }
  std::ranges::sort(selected, {}, &Task::id);
  for (Task* task : selected) {
    if (sweep.stop_cause == StopCause::kCancel) sweep.others.push_back(task->id);
    interrupt(state, *task, sweep.stop_cause);
  }
}

// False if it ran out of time.
bool empty_queues(State& state, Sweep& sweep) {
  for (; !sweep.queues.empty(); sweep.queues.erase(sweep.queues.begin())) {
    const auto pool = state.pools.find(sweep.queues.front());
    if (pool == state.pools.end()) continue;
    while (Task* task = pool->second.scheduler.queue().first()) {
      if (task->id > sweep.last) break;  // The pool has terminated and been created again.
      if (!state.can_write(Bulk::kCancels, *task)) return false;
      --state.work_left;
      const std::size_t seen = sweep.others.size();
      sweep.from_queues.push_back(task->id);
      end_unstarted(state, *task, sweep.final_state, sweep.reason);
      sweep.others.resize(seen);
    }
  }
  return true;
}

// The id after the cursor that is worth looking at, or one beyond the last.
TaskId next_to_visit(const State& state, const Sweep& sweep) {
  TaskId next = sweep.last + 1;
  if (!sweep.only.empty()) {
    const auto found = std::ranges::upper_bound(sweep.only, sweep.cursor);
    return found != sweep.only.end() ? *found : next;
  }
  for (const TaskTable* table : {&state.durable_tasks, &state.volatile_tasks}) {
    if (const auto found = table->upper_bound(sweep.cursor); found != table->end()) {
      next = std::min(next, found->first);
    }
  }
  return next;
}

// False if it has to wait for the store.
bool visit(State& state, Sweep& sweep, TaskId id) {
  Task* task = state.find(id);
  const bool is_selected = task != nullptr && !is_final(task->state) && sweep.selects(*task) &&
                           (sweep.watcher || task->state != v1::TASK_STATE_RUNNING);
  if (is_selected && !sweep.watcher && !state.can_write(Bulk::kCancels, *task)) return false;
  sweep.cursor = id;
  if (!is_selected) return true;
  sweep.others.push_back(id);
  if (sweep.watcher) {
    watch(state, *task, sweep.watcher);
  } else {
    end_unstarted(state, *task, sweep.final_state, sweep.reason);
  }
  return true;
}

// True once it is done.
bool advance(State& state, Sweep& sweep) {
  if (sweep.editing && !edit_urgent(state, sweep)) return false;
  if (!sweep.watcher && !sweep.has_met_running) {
    if (!recall_selected(state, sweep)) return false;
    if (!sweep.editing) stop_selected(state, sweep);
    sweep.has_met_running = true;
  }
  if (!empty_queues(state, sweep)) return false;
  for (; state.can_work(); --state.work_left) {
    const TaskId id = next_to_visit(state, sweep);
    if (id > sweep.last) return true;
    if (!(sweep.editing ? visit_to_edit : visit)(state, sweep, id)) return false;
    sweep.cursor = id;
  }
  return false;
}

}  // namespace

void begin_sweep(State& state, SweepPtr sweep) {
  sweep->last = state.next_id - 1;
  // The newest goes first, so that a small one never waits for a large one.
  state.sweeps.insert(state.sweeps.begin(), std::move(sweep));
}

void advance_sweeps(State& state) {
  for (std::size_t i = 0; i < state.sweeps.size();) {
    const SweepPtr sweep = state.sweeps[i];
    if (!advance(state, *sweep)) {
      ++i;
      continue;
    }
    state.sweeps.erase(state.sweeps.begin() + static_cast<std::ptrdiff_t>(i));
    for (auto& [name, pool] : state.pools) {
      if (pool.state == v1::POOL_STATE_STOP) state.touch(pool);
    }
    sweep->is_done = true;
    if (sweep->wake) state.wake(sweep);
  }
}

bool awaits_sweep(const State& state, const Task& task) {
  return sweep_to_change(state, task) != nullptr;
}

// An edit is not made here, as it could remove the lane of a task that is being admitted.
bool sweep_out_of_turn(State& state, Task& task) {
  Sweep& sweep = *sweep_to_change(state, task);
  if (sweep.editing) {
    if (sweep.editing->urgent.insert(task.id).second) --state.work_left;
    state.touch(*task.pool());
    return false;
  }
  --state.work_left;
  end_unstarted(state, task, sweep.final_state, sweep.reason);
  return true;
}

}  // namespace poold::engine
