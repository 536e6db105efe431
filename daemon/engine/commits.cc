#include "engine/commits.h"

#include "engine/admission.h"
#include "engine/attempts.h"
#include "engine/history.h"
#include "engine/hooks.h"
#include "engine/lifecycle.h"
#include "engine/reservations.h"
#include "model/refusal.h"

namespace poold::engine {
namespace {

// Shorter than a commit to a fast disk.
constexpr Duration kQuickAttempt = std::chrono::microseconds(250);

// Removes and returns, in order, the entries that wait for no commit later than `tried`.
template <class Entry, class GetTicket>
std::vector<Entry> take_up_to(Ticket tried, std::vector<Entry>& entries, GetTicket ticket_of) {
  const auto is_due = [&](const Entry& entry) { return std::invoke(ticket_of, entry) <= tried; };
  std::vector<Entry> due = std::exchange(entries, {});
  const auto later = std::stable_partition(due.begin(), due.end(), is_due);
  entries.assign(std::move_iterator(later), std::move_iterator(due.end()));
  due.erase(later, due.end());
  return due;
}

template <class Value>
auto take_up_to(Ticket tried, std::vector<std::pair<Ticket, Value>>& entries) {
  return take_up_to(tried, entries, &std::pair<Ticket, Value>::first);
}

// Takes back a task that could not be stored, as if it had been refused.
void withdraw(State& state, Task& task) {
  task.withdrawn = true;
  note_task_change(state, task);
  withdraw_from_hooks(state, task);
  release_unique(state, task);
  release_claim(state, task);
  if (is_final(task.state)) {
    if (const auto pool = state.pools.find(task.spec().pool()); pool != state.pools.end()) {
      pool->second.tasks_in[task.state] -= pool->second.tasks_in[task.state] > 0;
    }
    publish(state, task);
    forget(state, task);
  } else if (task.state == v1::TASK_STATE_RUNNING) {
    interrupt(state, task, StopCause::kCancel);
  } else if (task.place == Place::kReserved) {
    recall(state, *task.pool());
  } else {
    finish(state, task, v1::TASK_STATE_CANCELLED, "cancelled");
  }
}

void send_releases(State& state, Ticket committed) {
  for (const auto& [ticket, name, id] :
       take_up_to(committed, state.after_commit.releases, &AfterCommit::PendingRelease::ticket)) {
    const auto remote = state.nodes.find(name);
    if (!name.empty() && remote == state.nodes.end()) continue;
    Node& node = name.empty() ? state.local : remote->second;
    state.send(node, model::order::Release{id});
    if (!node.cleared_after || *node.cleared_after > committed) continue;
    node.cleared_after.reset();
    gain_room(state, node);
  }
}

void on_committed(State& state, Commit& commit) {
  state.journal.succeed(commit);
  AfterCommit& pending = state.after_commit;
  for (const auto& [ticket, task] : take_up_to(commit.ticket, pending.leases)) {
    if (task->published) queue_for_hooks(state, *task);
  }
  for (std::size_t i = 0; i < commit.tasks.size(); ++i) {
    Task& task = *commit.tasks[i];
    task.has_row = true;
    release_claim(state, task);
    if (is_final(commit.changes.tasks[i].row.state)) announce_end(state, task);
  }
  send_releases(state, commit.ticket);
  for (const auto& start :
       take_up_to(commit.ticket, pending.starts, &AfterCommit::PendingStart::ticket)) {
    Task& task = *start.task;
    const bool is_current = task.state == v1::TASK_STATE_RUNNING && !task.at_node &&
                            task.latest_attempt().number == start.attempt;
    if (!is_current) continue;
    if (task.pool()->typical_run_time.value_or(kQuickAttempt) < kQuickAttempt &&
        task.pool()->scheduler.queue().next() != nullptr) {
      state.journal.expect_start(state.now + 2 * kQuickAttempt);
    }
    launch_attempt(state, task);
  }
  for (auto& [name, pool] : state.pools) {
    if (pool.reserved_at_node < pool.scheduler.reserved().size()) state.touch(pool);
  }
}

void on_refused(State& state, Commit& commit, const std::string& reason) {
  state.journal.fail(commit, reason, state.now);
  for (const TaskPtr& task : commit.tasks) {
    if (!task->has_row) {
      withdraw(state, *task);
      continue;
    }
    state.journal.note(*task);
    if (is_final(task->state)) publish(state, *task);
  }
  // Without its lease, the id could be given out again.
  for (const auto& [ticket, task] : take_up_to(commit.ticket, state.after_commit.leases)) {
    withdraw(state, *task);
  }
}

void wake_commit_waiters(State& state, Ticket tried) {
  for (auto& [ticket, waiter] : take_up_to(tried, state.after_commit.waiters)) {
    waiter->failure = state.journal.failure();
    waiter->is_done = true;
    state.wake(std::move(waiter));
  }
}

}  // namespace

void on_commit_result(State& state, Commit& commit, const store::CommitResult& result) {
  using Outcome = store::CommitResult::Outcome;
  if (result.outcome == Outcome::kUnknown) {
    state.journal.report_trouble(result.reason);
    return wake_commit_waiters(state, state.journal.latest());
  }
  result.outcome == Outcome::kCommitted ? on_committed(state, commit)
                                        : on_refused(state, commit, result.reason);

  AfterCommit& pending = state.after_commit;
  std::shared_ptr<const v1::Error> not_stored;
  for (auto& [ticket, mailbox, receipt, task] :
       take_up_to(commit.ticket, pending.receipts, &AfterCommit::PendingReceipt::ticket)) {
    if (task->withdrawn) {
      if (!not_stored) {
        not_stored = std::make_shared<v1::Error>(model::make_error(
            v1::ERROR_REASON_STORAGE, "the task could not be stored: " + result.reason));
      }
      receipt = {.index = receipt.index, .error = not_stored};
    }
    deliver(state, mailbox, std::move(receipt), &*task);
  }
  wake_commit_waiters(state, commit.ticket);
}

bool await_commit(State& state, std::shared_ptr<CommitWaiter> waiter) {
  const Ticket latest = state.journal.latest();
  if (state.journal.is_committed(latest)) return false;
  state.after_commit.waiters.emplace_back(state.journal.await(latest), std::move(waiter));
  return true;
}

}  // namespace poold::engine
