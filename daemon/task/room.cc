#include "task/room.h"

#include "task/admission.h"
#include "task/attempt.h"
#include "task/engine.h"
#include "task/lifecycle.h"
#include "task/shutdown.h"

namespace poold::task {
namespace {

constexpr auto kThreadRetryInterval = std::chrono::milliseconds(250);

void update_has_waiters(Pool& pool) { pool.has_waiters = !pool.due.empty() || !pool.line.empty(); }

void retry_later(State& state, Pool& pool) {
  pool.thread_retry =
      state.engine.timers.after(kThreadRetryInterval, [&engine = state.engine, name = pool.name] {
        const auto locked = engine.lock();
        if (const auto found = locked->pools.find(name); found != locked->pools.end()) {
          fill_room(*locked, *found->second);
        }
      });
}

// False if some are left for want of room.
bool queue_due_tasks(State& state, Pool& pool) {
  for (; !pool.due.empty(); pool.due.erase(pool.due.begin())) {
    const TaskPtr& task = pool.due.begin()->second;
    if (task->state != v1::TASK_STATE_WAITING) continue;
    if (pool.state > v1::POOL_STATE_SHUTDOWN || state.phase != Phase::kServing) return false;
    Job job = job_for(state.engine, task);
    const Admission admission = pool.threads->offer(job, {task->priority, /*evictable=*/false});
    if (admission == Admission::kNoThread) retry_later(state, pool);
    if (admission != Admission::kAccepted) return false;
    task->mutable_progress().clear_reason();
    task->mutable_progress().set_queued_behind(state.next_id - 1);
    set_state(state, task, v1::TASK_STATE_QUEUED);
  }
  return true;
}

}  // namespace

void make_due(State& state, const TaskPtr& task) {
  task->queued_at = Clock::now();
  task->mutable_progress().set_reason("waiting for room in its pool");
  state.journal.note(task);
  Pool& pool = *task->pool;
  pool.due.emplace(task->priority, task);
  // The flag first and the offer second; a worker that turns idle does the reverse.
  pool.has_waiters = true;
  fill_room(state, pool);
}

void join_line(State& state, Pool& pool, const std::shared_ptr<Submission>& submission) {
  submission->line = &pool;
  pool.bytes_in_line += submission->bytes;
  submission->place = pool.line.insert(pool.line.end(), submission);
  pool.has_waiters = true;
  fill_room(state, pool);
}

void leave_line(Submission& submission) {
  Pool* pool = std::exchange(submission.line, nullptr);
  if (pool == nullptr) return;
  pool->bytes_in_line -= submission.bytes;
  pool->line.erase(submission.place);
  update_has_waiters(*pool);
}

void fill_room(State& state, Pool& pool) {
  if (!pool.has_waiters || std::exchange(pool.filling, true)) return;
  const bool is_closed =
      pool.state != v1::POOL_STATE_RUNNING || pool.dormant || state.phase == Phase::kStopping;
  while ((queue_due_tasks(state, pool) || is_closed) && !pool.line.empty()) {
    const std::shared_ptr<Submission> first = pool.line.front();
    Pool* full = admit_some(state, first, &pool);
    if (full == &pool) break;
    leave_line(*first);
    if (full != nullptr) join_line(state, *full, first);
  }
  pool.filling = false;
  update_has_waiters(pool);
  finish_drain_if_done(state, pool);
}

}  // namespace poold::task
