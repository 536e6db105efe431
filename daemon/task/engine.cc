#include "task/engine.h"

#include "store/sqlite_store.h"
#include "task/lifecycle.h"
#include "task/recovery.h"

namespace poold::task {

Locked::Locked(Engine& engine) : engine_(engine), lock_(engine.mutex_) {}

void Locked::unlock() {
  if (!lock_) return;
  unlock_without_committing();
  engine_.journal.hurry();
}

void Locked::unlock_without_committing() {
  if (engine_.state_.to_wake.empty()) return lock_.unlock();
  const auto inboxes = std::exchange(engine_.state_.to_wake, {});
  lock_.unlock();
  for (const InboxPtr& inbox : inboxes) inbox->wake();
}

Engine::Engine(config::Settings settings, exec::KeeperLink& keeper_link,
               std::function<void()> on_exit)
    : state_dir(settings.state_dir),
      keeper(keeper_link),
      exit_wanted(std::move(on_exit)),
      commands(keeper),
      store_(store::open_sqlite(state_dir)),
      store(*store_),
      journal(*this),
      callers(std::make_unique<ThreadPool>(
          PoolConfig{.core = 0,
                     .max = PoolConfig::kMaxWorkers,
                     .queue = 0,
                     .keep_alive = std::chrono::seconds(1)},
          PoolOptions{.name = "caller", .worker_idle = [this] { journal.hurry(); }})),
      state_{.engine = *this, .journal = journal} {
  exec::Handlers handlers = exec::load_handlers(settings, &keeper);
  recover(*this, std::make_shared<Setup>(Setup{std::move(settings), std::move(handlers)}));
  journal.start();
}

Engine::~Engine() {
  timers.stop();
  std::vector<std::shared_ptr<ThreadPool>> threads;
  for (const auto state = lock(); const auto& [name, pool] : state->pools)
    threads.push_back(pool->threads);
  for (const auto& pool : threads) {
    pool->shutdown();
    pool->await_termination();
  }
  callers.reset();
  journal.stop();
  threads.clear();
  const auto pools = std::exchange(lock()->pools, {});
  // A task and its claim hold each other.
  for (const auto state = lock();
       TaskTable * table : {&state->durable_tasks, &state->volatile_tasks}) {
    for (const auto& [id, task] : *table) drop_claim(*task);
  }
}

TaskPtr Engine::find(TaskId id) {
  if (TaskPtr task = lock()->find(id)) return task;
  // A task leaves memory only once its end is stored. So a row that is not final belongs to a task
  // that did not exist when this was called.
  std::optional<store::TaskRow> row = store.task(id);
  return row && is_final(row->state) ? Task::from_row(std::move(*row)) : nullptr;
}

Snapshot Engine::snapshot(TaskPtr task) {
  const auto state = lock();
  return task ? Snapshot(std::move(task)) : Snapshot();
}

TaskPtr State::find(TaskId id) const {
  for (const TaskTable* table : {&durable_tasks, &volatile_tasks}) {
    if (const auto found = table->find(id); found != table->end()) return found->second;
  }
  return nullptr;
}

std::vector<TaskPtr> State::unfinished_tasks() const {
  std::vector<TaskPtr> tasks;
  tasks.reserve(unfinished_count);
  for (const TaskTable* table : {&durable_tasks, &volatile_tasks}) {
    for (const auto& [id, task] : *table) {
      if (!is_final(task->state)) tasks.push_back(task);
    }
  }
  return tasks;
}

}  // namespace poold::task
