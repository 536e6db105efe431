#include "engine/lifecycle.h"

#include "engine/earmarks.h"
#include "engine/history.h"
#include "engine/hooks.h"
#include "engine/keys.h"
#include "engine/lanes.h"

namespace poold::engine {
namespace {

bool has_configured_handler(const Task& task) {
  return task.spec().is_call() && !config::is_built_in(task.spec().handler());
}

// A sweep that has not reached the task yet would find it gone.
void show_to_sweeps(State& state, Task& task) {
  for (const SweepPtr& sweep : state.sweeps) {
    if (sweep->editing || !sweep->is_ahead(task) || !sweep->selects(task)) continue;
    if (sweep->watcher) task.links().watchers.push_back(sweep->watcher);
    if (sweep->watcher || task.state != v1::TASK_STATE_RUNNING) sweep->others.push_back(task.id);
  }
}

void remove_task(State& state, Task& task) {
  leave_pool(state, task);
  if (!task.maybe_links) return;
  cancel_timer(state, task);
  release_unique(state, task);
  Links& links = task.links();
  unpin(state, std::exchange(links.dependencies, {}));
  links.must_succeed = 0;
  if (!links.dependents.empty()) {
    task.in_cascade |= task.state != v1::TASK_STATE_SUCCEEDED;
    std::ranges::reverse(links.dependents);  // They are taken from the back.
    state.ended_dependencies.push_back({TaskPtr(task), std::exchange(links.dependents, {})});
  }
}

}  // namespace

void add_task(State& state, Pool& pool, Task& task) {
  join_pool(state, pool, task);
  TaskTable& table = state.table_for(task);
  table.emplace_hint(table.end(), task.id, task);
}

void join_pool(State& state, Pool& pool, Task& task) {
  note_task_change(state, pool.name, task.id);
  join_lane(state, pool, task);
  join_key(state, task);
  ++pool.tasks_in[task.state];
  ++state.unfinished_count;
  state.unfinished_bytes += task.spec().size();
  if (has_configured_handler(task)) ++state.unfinished_calls[task.spec().handler()];
}

void leave_pool(State& state, Task& task) {
  Pool& pool = *task.pool();
  pool.scheduler.remove(task);
  drop_earmark(state, task);
  leave_key(state, pool, task);
  leave_lane(state, pool, task);
  state.touch(pool);
  if (!is_final(task.state)) --pool.tasks_in[task.state];
  --state.unfinished_count;
  state.unfinished_bytes -= task.spec().size();
  if (has_configured_handler(task)) --state.unfinished_calls[task.spec().handler()];
}

void set_state(State& state, Task& task, v1::TaskState next) {
  --task.pool()->tasks_in[task.state];
  ++task.pool()->tasks_in[task.state = next];
  state.journal.note(task);
  note_task_change(state, task.pool()->name, task.id);
}

void hold_unique(State& state, Task& task, std::string text) {
  const auto [entry, is_new] =
      state.unique_tasks.try_emplace({task.spec().owner().id, std::move(text)}, &task);
  if (is_new) task.links().unique = &entry->first;
}

void release_unique(State& state, Task& task) {
  if (!task.maybe_links || task.links().unique == nullptr) return;
  state.unique_tasks.erase(state.unique_tasks.find(*std::exchange(task.links().unique, nullptr)));
}

void set_timer(State& state, Task& task, Time deadline) {
  state.task_timers.insert({task.links().deadline = deadline, task.id});
}

void cancel_timer(State& state, Task& task) {
  if (!task.maybe_links || task.links().deadline == Time()) return;
  state.task_timers.erase({std::exchange(task.links().deadline, {}), task.id});
}

void finish(State& state, Task& task, v1::TaskState final_state, std::string reason) {
  if (!task.withdrawn) show_to_sweeps(state, task);
  Progress& progress = task.mutable_progress();
  progress.reason = std::move(reason);
  progress.end_time = std::max(state.wall_now, task.submit_time);
  progress.reserved_by = 0;
  set_state(state, task, final_state);
  if (task.withdrawn) {
    --task.pool()->tasks_in[final_state];
  } else {
    tally_end(state, task);
    count_end(state, task);
  }
  // While the node has reservations, more tasks will end soon, and can share a commit.
  if (task.durable && task.pool()->reserved_at_node == 0) state.journal.flush();
  remove_task(state, task);

  if (task.withdrawn) {
    publish(state, task);
    return forget(state, task);
  }
  add_to_hook_backlogs(state, task);
  if (task.durable) return;  // Its end is announced once it is stored.
  announce_end(state, task);
  remember(state, task);
}

void announce_end(State& state, Task& task) {
  if (task.in_cascade && !state.ended_dependencies.empty()) {
    state.ends_held_back.emplace_back(task);
    return;
  }
  publish(state, task);
  // A task that is not durable is withdrawn, even after its end, if the lease on its id is refused.
  // So its hooks wait for that commit, in on_committed().
  if (task.durable || state.journal.is_committed(task.ticket)) queue_for_hooks(state, task);
  if (!task.durable) return;
  note_pool_change(state, task.spec().pool());  // It has one more in the store.
  forget(state, task);
}

void publish(State& state, Task& task) {
  task.published = true;
  if (!task.maybe_links) return;
  Links& links = task.links();
  for (MailboxPtr& mailbox : links.watchers) {
    if (mailbox->add(task, /*is_awaited=*/false, state.unread_bytes))
      state.wake(std::move(mailbox));
  }
  links.watchers.clear();
  if (links.blocked_submission) {
    state.unfinished_submissions.push_back(std::move(links.blocked_submission));
  }
  task.trim_links();
}

void watch(State& state, Task& task, const MailboxPtr& mailbox, bool is_awaited) {
  if (task.published) {
    if (mailbox->add(task, is_awaited, state.unread_bytes)) state.wake(mailbox);
    return;
  }
  auto& watchers = task.links().watchers;
  // Only when it would have to grow, which keeps this constant time on average.
  if (watchers.size() == watchers.capacity()) {
    const auto is_closed = [](const MailboxPtr& other) { return other->is_closed(); };
    watchers.erase(std::remove_if(watchers.begin(), watchers.end(), is_closed), watchers.end());
  }
  watchers.push_back(mailbox);
}

void announce_attempt(State& state, const Task& task) {
  if (!task.maybe_links) return;
  for (const MailboxPtr& mailbox : task.maybe_links->watchers) {
    if (mailbox->interest() == Mailbox::Interest::kAttempts) state.wake(mailbox);
  }
}

}  // namespace poold::engine
