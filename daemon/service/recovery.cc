#include "service/recovery.h"

#include <spdlog/spdlog.h>

#include "config/pool_rules.h"
#include "engine/attempts.h"
#include "engine/configure.h"
#include "engine/dependencies.h"
#include "engine/fleet.h"
#include "engine/hooks.h"
#include "engine/keys.h"
#include "engine/lanes.h"
#include "engine/lifecycle.h"
#include "engine/pools.h"
#include "engine/remote_nodes.h"
#include "engine/schedules.h"
#include "engine/shutdown.h"
#include "service/schedules.h"
#include "store/records.pb.h"

namespace poold::service {
namespace {

using engine::Pool;
using engine::Task;
using engine::TaskPtr;
using model::StopCause;
using model::TaskId;

// Whether the pool was given a core or a max. Release 1.0 stored only the resulting size, which by
// default was the number of CPUs.
bool is_sized(const stored::Pool& record) {
  if (record.has_is_sized()) return record.is_sized();
  const std::uint32_t cpus = config::usable_cpus();
  return engine::gives_size(record.configured()) || record.config().core() != cpus ||
         record.config().max() != cpus;
}

class Recovery {
 public:
  Recovery(engine::State& state, store::Store& store, node::Node& node, const Term* term)
      : state_(state), store_(store), node_(node), term_(term), held_(node.held()) {}

  void run() {
    state_.next_id = store_.next_id();
    // Release 1.0 could spawn a command that is not durable before the lease on its id was stored.
    if (!held_.empty()) state_.next_id = std::max(state_.next_id, held_.rbegin()->task + 1);
    engine::configure_local_node(state_);
    for (const auto& [name, bytes] : store_.records(store::RecordKind::kNode)) {
      engine::restore_node(state_, name, bytes);
    }
    load_pools();
    engine::apply_file_to_pools(state_);
    for (const auto& [name, bytes] : store_.records(store::RecordKind::kKey)) {
      engine::restore_key(state_, name, bytes);
    }
    load_schedules(state_, store_);
    engine::apply_file_to_schedules(state_);
    for (const auto& [name, bytes] : store_.records(store::RecordKind::kHookDelivery)) {
      engine::restore_delivery(state_, name);
    }
    load_tasks();
    for (const auto& [name, bytes] : store_.records(store::RecordKind::kActivity)) {
      engine::restore_activity(state_, name, bytes);
    }
    if (state_.unfinished_count > 0) {
      spdlog::info("recovered {} running, {} queued and {} waiting tasks", running_.size(),
                   queued_.size(), waiting_.size());
    }
    requeue();
    for (Task* task : waiting_) resume_waiting(*task);
    for (Task* task : running_) resume_running(*task);
    for (const model::AttemptId id : held_) {
      state_.effects.orders.emplace_back(model::order::Release{id});
    }
    engine::shut_down(state_, draining_);
    if (!stopped_.empty())
      engine::shut_down_now(state_, stopped_, std::make_shared<engine::Sweep>());
    engine::announce_termination(state_);
    if (term_ != nullptr) take_the_lead();
  }

 private:
  bool may_have_lost_commits() const {
    return term_ != nullptr && term_->facts().may_have_lost_commits;
  }

  void take_the_lead() {
    // Deletes the record of a lone server's own machine, which has no name. An imported store has
    // one.
    state_.journal.note_record(store::RecordKind::kNode, "", std::nullopt);
    state_.local.stored_lease = state_.settings->node_timeout + state_.settings->kill_grace;
    engine::store_leader(state_);
    for (auto& [name, node] : state_.nodes) {
      if (node.offer.server() && node.running == 0) node.absence = v1::NODE_STATE_STOPPED;
    }
    // Storing each pool also ends for good a shutdown that was ordered under another keeper.
    for (auto& [name, pool] : state_.pools) {
      pool.paused |= may_have_lost_commits();
      engine::store_pool(state_, pool);
    }
  }

  // Decides whether a running attempt is remote to this leader. One on an earlier leader's machine
  // now is, and one that this machine ran while it stood by no longer is.
  void relocate(Task& task) {
    model::Attempt& attempt = task.mutable_progress().attempts.back();
    const auto node = state_.nodes.find(attempt.node);
    attempt.is_remote =
        node != state_.nodes.end() && (attempt.is_remote || node->second.offer.server());
    if (!may_have_lost_commits()) return;
    // It may have ended and been released, so a keeper that does not hold it must not run it now.
    attempt.keeper_id = 0;
    state_.journal.note(task);
  }

  void load_pools() {
    for (const auto& [name, bytes] : store_.records(store::RecordKind::kPool)) {
      stored::Pool record;
      if (!record.ParseFromString(bytes)) {
        throw store::unreadable("pool " + name);
      }
      if (record.has_configured() && !state_.settings->pools.contains(name)) {
        state_.journal.note_record(store::RecordKind::kPool, name, std::nullopt);
        continue;
      }
      Pool& pool =
          engine::open_pool(state_, name, config::with_defaults(record.config()), is_sized(record));
      if (record.has_configured()) pool.configured = record.configured();
      pool.paused = record.paused();
      if (record.keeper_id() != keeper_id() || record.state() == v1::POOL_STATE_RUNNING) continue;
      state_.exit_when_terminated |= record.exit_when_terminated();
      // Release 1.0 stored TIDYING for a pool that had terminated.
      pool.state =
          record.state() == v1::POOL_STATE_TIDYING ? v1::POOL_STATE_TERMINATED : record.state();
      (pool.state == v1::POOL_STATE_STOP ? stopped_ : draining_).push_back(&pool);
    }
  }

  Pool& pool_named(const std::string& name) {
    if (const auto found = state_.pools.find(name); found != state_.pools.end())
      return found->second;
    spdlog::warn("pool {} is not configured; its tasks are kept until it is, or they are cancelled",
                 name);
    Pool& pool = engine::open_pool(state_, name, config::with_defaults({}), /*is_sized=*/false);
    pool.dormant = true;
    return pool;
  }

  void load_tasks() {
    v1::TaskSpec spec;
    for (auto page = store_.unfinished(0); !page.empty();
         page = store_.unfinished(page.back().id)) {
      for (const store::TaskRow& row : page) {
        const TaskPtr task = engine::task_from_row(row, spec);
        task->recovered = true;
        const Duration age(std::max<std::int64_t>(state_.wall_now - task->submit_time, 0));
        task->queued_at = state_.now - age;
        if (task->progress().reserved_by != 0) settle_reservation(*task);
        if (term_ != nullptr && task->state == v1::TASK_STATE_RUNNING) relocate(*task);
        engine::add_task(state_, pool_named(task->spec().pool()), *task);
        if (!spec.unique().empty()) engine::hold_unique(state_, *task, spec.unique());
        if (std::vector<TaskId> ids = model::dependencies_of(spec); !ids.empty()) {
          engine::set_dependencies(state_, *task, std::move(ids), spec.after_size());
        }
        (task->state == v1::TASK_STATE_QUEUED    ? queued_
         : task->state == v1::TASK_STATE_WAITING ? waiting_
                                                 : running_)
            .push_back(&*task);
      }
    }
  }

  // Under the same keeper, the node knows whether the task began. Otherwise it may have.
  void settle_reservation(Task& task) {
    model::Progress& progress = task.mutable_progress();
    const std::uint64_t reserved_by = std::exchange(progress.reserved_by, 0);
    state_.journal.note(task);
    const model::AttemptId next{task.id, task.latest_attempt().number + 1};
    if (reserved_by == keeper_id() &&
        !(task.spec().is_call() ? node_.has_begun(task.spec().pool(), next)
                                : held_.contains(next))) {
      return;
    }
    task.state = v1::TASK_STATE_RUNNING;
    progress.attempts.push_back({.worker = std::make_shared<std::string>(),
                                 .keeper_id = task.spec().is_call() ? 0 : reserved_by,
                                 .node = machine_of(reserved_by),
                                 .start_time = std::max(state_.wall_now, task.submit_time)});
  }

  // The name of the server, this one or an earlier leader, that has this keeper.
  const std::string& machine_of(std::uint64_t keeper) const {
    for (const auto& [name, node] : state_.nodes) {
      if (node.offer.server() && node.facts.keeper_id == keeper) return name;
    }
    return state_.local.name();
  }

  void requeue() {
    // A task that was queued on submission goes by its id. One that was queued later goes just
    // behind the task that was then the newest.
    const auto place = [](const Task* task) {
      return std::max(2 * task->id, 2 * task->progress().queued_behind + 1);
    };
    if (!std::ranges::is_sorted(queued_, {}, place)) std::ranges::stable_sort(queued_, {}, place);
    // Lanes are merged by these times, so they must rise.
    model::Time latest = model::Time::min();
    for (Task* task : queued_) {
      const bool was_queued_later = task->progress().queued_behind != 0;
      if (was_queued_later && task != queued_.front()) task->queued_at = latest;
      latest = task->queued_at = std::max(task->queued_at, latest + Duration(1));
      task->pool()->scheduler.queue().push(*task);
    }
  }

  // A dependency that is neither here nor in the store was pruned before the task could pin it,
  // and had succeeded.
  void resume_waiting(Task& task) {
    std::vector<TaskPtr> dependencies;
    for (const TaskId id : task.links().dependencies) {
      if (Task* unfinished = state_.find(id)) {
        dependencies.emplace_back(*unfinished);
      } else if (const TaskPtr& failed = unsuccessful(id)) {
        dependencies.push_back(failed);
      }
    }
    engine::hold_back(state_, task, Duration(task.progress().due_time - state_.wall_now),
                      dependencies);
  }

  // Null if it succeeded. Otherwise the last server ended before it had cancelled the dependents.
  const TaskPtr& unsuccessful(TaskId id) {
    const auto [entry, is_new] = ended_.try_emplace(id);
    const std::optional<store::TaskRow> row = is_new ? store_.task(id) : std::nullopt;
    if (v1::TaskSpec spec; row && row->state != v1::TASK_STATE_SUCCEEDED) {
      entry->second = engine::task_from_row(*row, spec);
    }
    return entry->second;
  }

  // If the attempt was meant for this keeper and it does not hold it, it never got it, and the
  // same attempt is spawned now. That is why a command runs exactly once.
  void resume_running(Task& task) {
    const StopCause cause = task.progress().cancel_requested            ? StopCause::kCancel
                            : task.pool()->state == v1::POOL_STATE_STOP ? StopCause::kShutdownNow
                                                                        : StopCause::kNone;
    if (task.progress().attempts.back().is_remote) {
      // It is the node's until that is back, or lost.
      engine::adopt_attempt(state_, task);
      return engine::interrupt(state_, task, cause);
    }
    const bool is_held = held_.erase(task.latest_attempt()) > 0;
    if (!is_held && task.progress().attempts.back().keeper_id != keeper_id()) {
      return give_up(task, cause);
    }
    if (!is_held) {
      const auto error =
          engine::why_not_runnable(state_, *task.pool(), *task.spec().shared(), state_.local);
      if (error || cause != StopCause::kNone) {
        return engine::give_up_attempt(
            state_, task,
            {.outcome = model::Outcome::failure(error ? error->message() : ""),
             .stopped_by = cause});
      }
    }
    engine::adopt_attempt(state_, task);
    engine::send_to_node(state_, task);
    engine::interrupt(state_, task, cause);
  }

  void give_up(Task& task, StopCause cause) {
    model::Outcome outcome = node_.salvage(task.latest_attempt());
    outcome.state = v1::TASK_STATE_INTERRUPTED;
    outcome.reason = task.spec().is_call()
                         ? "interrupted because the server went down"
                         : "interrupted because the daemon or the machine went down";
    engine::give_up_attempt(state_, task, {.outcome = std::move(outcome), .stopped_by = cause});
  }

  std::uint64_t keeper_id() const { return state_.local.facts.keeper_id; }

  engine::State& state_;
  store::Store& store_;
  node::Node& node_;
  const Term* const term_;
  std::set<model::AttemptId> held_;  // Those that no task has claimed so far.
  std::vector<Task*> waiting_;
  std::vector<Task*> queued_;
  std::vector<Task*> running_;
  absl::flat_hash_map<TaskId, TaskPtr> ended_;
  std::vector<Pool*> draining_;
  std::vector<Pool*> stopped_;
};

}  // namespace

void recover(engine::State& state, store::Store& store, node::Node& node, const Term* term) {
  Recovery(state, store, node, term).run();
}

}  // namespace poold::service
