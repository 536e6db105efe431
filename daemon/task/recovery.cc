#include "task/recovery.h"

#include <spdlog/spdlog.h>

#include "config/pool_rules.h"
#include "output/reader.h"
#include "task/attempt.h"
#include "task/configure.h"
#include "task/engine.h"
#include "task/history.h"
#include "task/lifecycle.h"
#include "task/pools.h"
#include "task/shutdown.h"

namespace poold::task {
namespace {

// Runs under the lock throughout, disk and all, since nobody else is there yet to want it.
class Recovery {
 public:
  explicit Recovery(State& state) : state_(state), engine_(state.engine) {}

  void run() {
    state_.next_id = engine_.store.next_id();
    // A command that is not durable can be spawned before the lease on its id is stored.
    for (const keeper::Key& held : engine_.keeper.welcome().held()) {
      state_.next_id = std::max<TaskId>(state_.next_id, held.task() + 1);
    }
    load_pools();
    apply_file_to_pools(state_);
    load_tasks();
    if (state_.unfinished_count > 0) {
      spdlog::info("recovered {} running, {} queued and {} waiting tasks", running_.size(),
                   queued_.size(), waiting_.size());
    }
    // Commands first, so that they count against their pools when the queues are staffed.
    std::vector<TaskPtr> lost;
    for (const TaskPtr& task : running_) {
      if (!reattach(task)) lost.push_back(task);
    }
    engine_.keeper.dismiss_all_but(reattached_);
    requeue();
    for (const TaskPtr& task : waiting_) resume_waiting(task);
    for (const TaskPtr& task : lost) give_up_on(task);
    shut_down(state_, draining_);
    shut_down_now(state_, stopped_);
  }

 private:
  void load_pools() {
    for (const auto& [name, bytes] : engine_.store.records(store::RecordKind::kPool)) {
      stored::Pool record;
      if (!record.ParseFromString(bytes)) {
        throw store::StoreError("poold.db is damaged: pool " + name + " is unreadable");
      }
      if (record.has_configured() && !state_.settings().pools.contains(name)) {
        state_.journal.note_record(store::RecordKind::kPool, name, std::nullopt);
        continue;
      }
      Pool& pool = open_pool(state_, name, config::with_defaults(record.config()));
      if (record.has_configured()) pool.configured = record.configured();
      pool.paused = record.paused();
      apply_config(state_, pool, pool.config());
      if (record.keeper_id() != keeper_id() || record.state() == v1::POOL_STATE_RUNNING) continue;
      state_.exit_when_terminated |= record.exit_when_terminated();
      (record.state() == v1::POOL_STATE_STOP ? stopped_ : draining_).push_back(&pool);
      if (record.state() < v1::POOL_STATE_TIDYING) continue;
      pool.state = v1::POOL_STATE_TIDYING;
      pool.threads->shutdown();
    }
  }

  Pool& pool_named(const std::string& name) {
    if (const auto found = state_.pools.find(name); found != state_.pools.end())
      return *found->second;
    spdlog::warn("pool {} is not configured; its tasks are kept until it is, or they are cancelled",
                 name);
    Pool& pool = open_pool(state_, name, config::with_defaults({}));
    pool.dormant = true;
    apply_config(state_, pool, pool.config());
    return pool;
  }

  void load_tasks() {
    v1::TaskFilter unfinished;
    for (const auto state :
         {v1::TASK_STATE_WAITING, v1::TASK_STATE_QUEUED, v1::TASK_STATE_RUNNING}) {
      unfinished.add_states(state);
    }
    const Clock::time_point now = Clock::now();
    const std::int64_t wall_now = wall_clock_now();
    v1::TaskSpec spec;
    for (const TaskId id : engine_.store.candidates(unfinished, {.limit = INT64_MAX})) {
      const TaskPtr task = Task::from_row(engine_.store.task(id).value());
      task->spec.unpack(spec);
      task->spec = PackedSpec::take(spec);
      task->priority = spec.priority();
      task->recovered = true;
      const bool was_queued_at_once = task->progress().queued_behind() == 0;
      task->queued_at = now - Duration(was_queued_at_once
                                           ? std::max<std::int64_t>(wall_now - task->submit_time, 0)
                                           : 0);
      enrol(state_, pool_named(spec.pool()), task);
      if (!spec.after().empty()) {
        task->ties().pinned_dependencies.assign(spec.after().begin(), spec.after().end());
        pin(state_, task->ties().pinned_dependencies);
      }
      (task->state == v1::TASK_STATE_QUEUED    ? queued_
       : task->state == v1::TASK_STATE_WAITING ? waiting_
                                               : running_)
          .push_back(task);
    }
  }

  // If the attempt was meant for this keeper and it does not hold it, it never got it, and the
  // same attempt is spawned now.
  bool reattach(const TaskPtr& task) {
    const stored::Attempt& attempt = *task->progress().attempts().rbegin();
    if (task->progress().cancel_requested()) interrupt(*task, keeper::STOP_CAUSE_CANCEL);
    set_on_caller(state_, *task, attempt.on_caller());
    if (attempt.keeper_id() != keeper_id()) return false;
    reattached_.insert({task->id, static_cast<std::uint64_t>(task->progress().attempts_size())});
    ThreadPool& threads = attempt.on_caller() ? *engine_.callers : *task->pool->threads;
    Job job = job_for(engine_, task);
    if (threads.adopt(job) != Admission::kAccepted)
      threads.requeue(job, {INT_MAX, /*evictable=*/false});
    return true;
  }

  void requeue() {
    const auto place = [](const TaskPtr& task) {
      return std::max(2 * task->id, 2 * task->progress().queued_behind() + 1);
    };
    std::stable_sort(queued_.begin(), queued_.end(),
                     [&](const TaskPtr& a, const TaskPtr& b) { return place(a) < place(b); });
    for (const TaskPtr& task : queued_) {
      Job job = job_for(engine_, task);
      task->pool->threads->requeue(job, {task->priority, /*evictable=*/false});
    }
  }

  // A dependency that had failed would have cancelled the task in the same commit.
  void resume_waiting(const TaskPtr& task) {
    std::vector<TaskPtr> dependencies;
    for (const TaskId id : task->ties().pinned_dependencies) {
      if (TaskPtr dependency = state_.find(id)) dependencies.push_back(std::move(dependency));
    }
    hold_back(state_, task, Duration(task->progress().due_time() - wall_clock_now()), dependencies);
  }

  void give_up_on(const TaskPtr& task) {
    const v1::TaskSpec spec = task->spec.unpack();
    exec::Report report;
    report.attempt.set_state(v1::TASK_STATE_INTERRUPTED);
    report.attempt.set_reason(spec.has_call()
                                  ? "interrupted because the server went down"
                                  : "interrupted because the daemon or the machine went down");
    const auto folder =
        output::folder_of(engine_.state_dir, task->id, task->progress().attempts_size());
    report.attempt.set_output_size(output::measure(folder));
    report.attempt.set_output_file_bytes(output::bytes_on_disk(folder));
    if (std::count(stopped_.begin(), stopped_.end(), task->pool) > 0) {
      report.stop_cause = keeper::STOP_CAUSE_SHUTDOWN_NOW;
    }
    conclude(state_, task, spec, std::move(report));
  }

  std::uint64_t keeper_id() const { return engine_.keeper.welcome().keeper_id(); }

  State& state_;
  Engine& engine_;
  std::vector<TaskPtr> waiting_;
  std::vector<TaskPtr> queued_;
  std::vector<TaskPtr> running_;
  std::set<keeper::ProcessId> reattached_;
  std::vector<Pool*> draining_;
  std::vector<Pool*> stopped_;
};

}  // namespace

void recover(Engine& engine, std::shared_ptr<const Setup> setup) {
  const auto state = engine.lock();
  state->setup = std::move(setup);
  Recovery(*state).run();
}

void begin_serving(State& state) {
  state.phase = Phase::kServing;
  for (const auto& [name, pool] : state.pools) apply_config(state, *pool, pool->config());
}

}  // namespace poold::task
