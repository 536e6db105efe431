#include "task/cancel.h"

#include <absl/container/flat_hash_set.h>

#include <set>

#include "task/attempt.h"
#include "task/journal.h"
#include "task/lifecycle.h"
#include "task/room.h"

namespace poold::task {

void end_unstarted(State& state, std::span<const TaskPtr> tasks, v1::TaskState final_state,
                   const std::string& reason) {
  std::set<Pool*> pools;
  absl::flat_hash_set<TaskId> queued;
  for (const TaskPtr& task : tasks) {
    if (task->state == v1::TASK_STATE_QUEUED) queued.insert(task->id);
    if (!is_final(task->state)) pools.insert(task->pool);
  }
  // One pass over each queue, however many tasks leave it.
  for (Pool* pool : pools) {
    if (!queued.empty()) pool->threads->remove_if([&](Job::Tag id) { return queued.contains(id); });
  }
  for (const TaskPtr& task : tasks) {
    if (task->state < v1::TASK_STATE_RUNNING) end(state, task, final_state, reason);
  }
  for (Pool* pool : pools) fill_room(state, *pool);
}

std::vector<TaskId> cancel(State& state, std::span<const TaskPtr> tasks) {
  std::vector<TaskId> ids;
  for (const TaskPtr& task : tasks) {
    if (!is_final(task->state)) ids.push_back(task->id);
    if (task->state != v1::TASK_STATE_RUNNING) continue;
    task->mutable_progress().set_cancel_requested(true);
    state.journal.note(task);
    interrupt(*task, keeper::STOP_CAUSE_CANCEL);
  }
  end_unstarted(state, tasks, v1::TASK_STATE_CANCELLED, "cancelled");
  return ids;
}

void withdraw(State& state, std::span<const TaskPtr> tasks) {
  for (const TaskPtr& task : tasks) task->withdrawn = true;
  cancel(state, tasks);
  for (const TaskPtr& task : tasks) {
    drop_claim(*task);
    if (is_final(task->state)) publish(state, task);
    state.durable_tasks.erase(task->id);
  }
}

}  // namespace poold::task
