#include "task/journal.h"

#include <pthread.h>
#include <spdlog/spdlog.h>

#include "task/cancel.h"
#include "task/engine.h"
#include "task/lifecycle.h"

namespace poold::task {
namespace {

constexpr auto kPauseAfterFailure = std::chrono::milliseconds(250);

// The parts that no longer change, and so can be copied without the lock.
void complete(store::TaskChange& change, const Task& task) {
  const v1::TaskSpec spec = task.spec.unpack();
  change.pool = spec.pool();
  if (change.is_new) {
    change.row.spec = task.spec.serialized();
    change.request_id = spec.request_id();
    change.has_labels = !spec.labels().empty();
  }
  if (!is_final(change.row.state)) return;
  change.row.progress = task.progress().SerializeAsString();
  change.end_time = task.progress().end_time();
  change.bytes = task.spec.size() + change.row.progress.size() + task.file_bytes();
  change.cancelled_by = task.progress().cancelled_by();
}

}  // namespace

Journal::Journal(Engine& engine) : engine_(engine), retention_(engine) {}

void Journal::start() {
  thread_ = std::thread([this] {
    pthread_setname_np(pthread_self(), "journal");
    run();
  });
}

void Journal::stop() {
  stop_.request_stop();
  if (thread_.joinable()) thread_.join();
}

void Journal::hurry() {
  if (!needs_hurry_.load(std::memory_order_relaxed) || !needs_hurry_.exchange(false)) return;
  std::unique_lock lock(mutex_);
  has_work_ = true;
  lock.unlock();
  hurried_.notify_one();
}

void Journal::touch() {
  if (!std::exchange(has_changes_, true)) needs_hurry_ = true;
}

void Journal::note(const TaskPtr& task) {
  if (!task->durable || task->withdrawn || std::exchange(task->ticket, open_) == open_) return;
  noted_.tasks.push_back(task);
  touch();
}

void Journal::note_record(store::RecordKind kind, const std::string& name,
                          std::optional<std::string> record) {
  noted_.changes.records[{kind, name}] = std::move(record);
  touch();
}

Ticket Journal::note_next_id(TaskId id) {
  noted_.changes.next_id = id;
  touch();
  return open_;
}

void Journal::after(Ticket ticket, Callback callback) {
  // After a failure, what earlier tickets stood for is part of the open batch again.
  const bool is_under_way = ticket < open_ && failure_.empty();
  if (!is_under_way) touch();
  (is_under_way ? after_current_ : after_open_).push_back(std::move(callback));
}

void Journal::run() {
  for (Duration patience{}; await_work(patience);) {
    const std::optional<std::size_t> written = commit();
    patience = retention_.tend(written.value_or(0));
    if (!written) std::this_thread::sleep_for(kPauseAfterFailure);
  }
  commit();
  retention_.shrink();
}

bool Journal::await_work(Duration patience) {
  std::unique_lock lock(mutex_);
  hurried_.wait_for(lock, stop_.get_token(), patience, [this] { return has_work_; });
  has_work_ = false;
  return !stop_.stop_requested();
}

std::optional<std::size_t> Journal::commit() {
  Batch batch;
  {
    const auto state = engine_.lock();
    if (!has_changes_) return 0;
    capture(batch);
  }
  for (std::size_t i = 0; i < batch.tasks.size(); ++i)
    complete(batch.changes.tasks[i], *batch.tasks[i]);

  const Clock::time_point start = Clock::now();
  store::CommitResult result = engine_.store.commit(batch.changes);
  while (result.outcome == store::CommitResult::Outcome::kUnknown) {
    if (stop_.stop_requested()) return std::nullopt;
    std::this_thread::sleep_for(kPauseAfterFailure);
    result = engine_.store.commit(batch.changes);
  }
  const std::string& failure = result.reason;
  const Duration took = Clock::now() - start;

  auto state = engine_.lock();
  if (failure != failure_) {
    failure.empty() ? spdlog::info("the store takes writes again")
                    : spdlog::error("cannot write the store: {}", failure);
  }
  failure_ = failure;
  latency_.add(took);
  std::vector<Cleanup> custody;  // Ends after the unlock, as it talks to the keeper.
  if (failure.empty()) {
    for (std::size_t i = 0; i < batch.tasks.size(); ++i) {
      Task& task = *batch.tasks[i];
      const bool is_current = task.ticket < open_;
      if (!task.maybe_ties || !is_current) continue;
      for (Cleanup& report : std::exchange(task.ties().custody, {}))
        custody.push_back(std::move(report));
    }
    settle(*state, batch);
  } else {
    put_back(*state, batch);
  }
  for (const Callback& callback : std::exchange(after_current_, {})) callback(*state, failure);
  state.unlock();
  return failure.empty() ? std::optional(batch.tasks.size()) : std::nullopt;
}

void Journal::capture(Batch& batch) {
  batch = std::exchange(noted_, {});
  has_changes_ = false;
  ++open_;
  after_current_ = std::exchange(after_open_, {});
  std::erase_if(batch.tasks, [](const TaskPtr& task) { return task->withdrawn; });
  batch.changes.tasks.reserve(batch.tasks.size());
  for (const TaskPtr& task : batch.tasks) {
    store::TaskChange& change = batch.changes.tasks.emplace_back();
    change.row = {task->id, task->state, task->owner, task->submit_time};
    change.is_new = !task->has_row;
    change.retry_of = task->progress().retry_of();
    if (!is_final(task->state)) change.row.progress = task->progress().SerializeAsString();
  }
}

void Journal::settle(State& state, Batch& batch) {
  committed_ = open_ - 1;
  for (std::size_t i = 0; i < batch.tasks.size(); ++i) {
    const TaskPtr& task = batch.tasks[i];
    task->has_row = true;
    drop_claim(*task);
    if (!is_final(batch.changes.tasks[i].row.state)) continue;
    publish(state, task);
    task->maybe_ties.reset();
    state.durable_tasks.erase(task->id);
  }
}

void Journal::put_back(State& state, Batch& batch) {
  std::vector<TaskPtr> unstored;
  for (const TaskPtr& task : batch.tasks) {
    if (!task->has_row) {
      unstored.push_back(task);
      continue;
    }
    note(task);
    if (is_final(task->state)) publish(state, task);
  }
  noted_.changes.records.merge(batch.changes.records);
  if (!noted_.changes.next_id) noted_.changes.next_id = batch.changes.next_id;
  touch();
  withdraw(state, unstored);
}

}  // namespace poold::task
