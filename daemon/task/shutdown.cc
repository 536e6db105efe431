#include "task/shutdown.h"

#include <absl/container/flat_hash_set.h>

#include "task/attempt.h"
#include "task/cancel.h"
#include "task/engine.h"
#include "task/pools.h"
#include "task/room.h"

namespace poold::task {
namespace {

void advance(State& state, Pool& pool, v1::PoolState next) {
  pool.state = std::max(pool.state, next);
  pool.paused = false;
  apply_config(state, pool, pool.config());
  store_pool(state, pool);
  finish_drain_if_done(state, pool);
}

}  // namespace

void shut_down(State& state, std::span<Pool* const> pools) {
  for (Pool* pool : pools) advance(state, *pool, v1::POOL_STATE_SHUTDOWN);
}

std::vector<TaskId> shut_down_now(State& state, std::span<Pool* const> pools) {
  std::vector<TaskPtr> doomed;
  absl::flat_hash_set<TaskId> in_queue;
  for (Pool* pool : pools) {
    pool->state = std::max(pool->state, v1::POOL_STATE_STOP);
    const auto is_queued = [&](Job::Tag id) {
      return state.find(id)->state == v1::TASK_STATE_QUEUED;
    };
    for (const Job& job : pool->threads->remove_if(is_queued)) {
      doomed.push_back(state.find(job.tag()));
      in_queue.insert(job.tag());
    }
  }
  const absl::flat_hash_set<const Pool*> stopped(pools.begin(), pools.end());
  std::vector<TaskPtr> waiting;
  for (TaskPtr& task : state.unfinished_tasks()) {
    if (!stopped.contains(task->pool) || in_queue.contains(task->id)) continue;
    if (task->state == v1::TASK_STATE_RUNNING) {
      interrupt(*task, keeper::STOP_CAUSE_SHUTDOWN_NOW);
    } else {
      // One that is QUEUED here is in the hand of a worker, which will drop it.
      (task->state == v1::TASK_STATE_QUEUED ? doomed : waiting).push_back(std::move(task));
    }
  }
  doomed.insert(doomed.end(), waiting.begin(), waiting.end());
  end_unstarted(state, doomed, v1::TASK_STATE_CANCELLED, "cancelled by shutdown-now");
  for (Pool* pool : pools) advance(state, *pool, v1::POOL_STATE_STOP);

  std::vector<TaskId> ids;
  ids.reserve(doomed.size());
  for (const TaskPtr& task : doomed) ids.push_back(task->id);
  return ids;
}

void finish_drain_if_done(State& state, Pool& pool) {
  const bool is_draining =
      pool.state == v1::POOL_STATE_SHUTDOWN || pool.state == v1::POOL_STATE_STOP;
  if (!is_draining || pool.started_or_queued() > 0 || !pool.due.empty()) return;
  pool.state = v1::POOL_STATE_TIDYING;
  store_pool(state, pool);
  pool.threads->shutdown();
}

void note_termination(State& state, const std::string& name) {
  const auto found = state.pools.find(name);
  if (found == state.pools.end() || found->second->threads->state() < RunState::kTidying) return;
  found->second->state = v1::POOL_STATE_TERMINATED;
  announce_termination(state);
}

void announce_termination(State& state) {
  for (InboxPtr& inbox : std::exchange(state.termination_watchers, {}))
    state.to_wake.push_back(std::move(inbox));
  const auto is_over = [](const auto& entry) {
    return entry.second->dormant || entry.second->state == v1::POOL_STATE_TERMINATED;
  };
  if (state.exit_when_terminated && std::all_of(state.pools.begin(), state.pools.end(), is_over)) {
    state.engine.exit_wanted();
  }
}

void freeze(State& state, Phase phase) {
  state.phase = phase;
  for (const auto& [name, pool] : state.pools) apply_config(state, *pool, pool->config());
  std::vector<TaskPtr> lost;
  for (const auto& [id, task] : state.volatile_tasks) lost.push_back(task);
  end_unstarted(state, lost, v1::TASK_STATE_INTERRUPTED,
                "the server stopped, and its pool is not durable");
  state.journal.note_next_id(state.next_id);  // Gives back the rest of the lease.
}

std::vector<TaskPtr> running_tasks(const State& state) {
  std::vector<TaskPtr> tasks = state.unfinished_tasks();
  std::erase_if(tasks, [](const TaskPtr& task) { return task->state != v1::TASK_STATE_RUNNING; });
  return tasks;
}

}  // namespace poold::task
