#include "service/service.h"

#include <google/protobuf/util/message_differencer.h>
#include <spdlog/spdlog.h>

#include <future>

#include "config/pool_rules.h"
#include "engine/attempts.h"
#include "engine/commits.h"
#include "engine/configure.h"
#include "engine/hooks.h"
#include "engine/lanes.h"
#include "engine/schedule_runs.h"
#include "engine/shutdown.h"
#include "service/committer.h"
#include "service/hooks.h"
#include "service/recovery.h"

namespace poold::service {
namespace {

using engine::Phase;
using engine::State;

// So that the last tasks before a stop are told of now, and not at the next start.
constexpr Duration kPatienceWithHooks = std::chrono::seconds(2);

void keep_fixed_settings(const config::Settings& old, config::Settings& wanted,
                         v1::ReloadResponse& report) {
  const auto keep = [&](const char* key, const auto& before, auto& after) {
    if (before != after) report.add_needs_restart(key);
    after = before;
  };
  keep("state_dir", old.state_dir, wanted.state_dir);
  keep("listen", old.listen, wanted.listen);
  keep("socket_group", old.socket_group, wanted.socket_group);
  keep("name", old.node.name, wanted.node.name);
  keep("join", old.join, wanted.join);
  keep("store", old.store.url, wanted.store.url);
  keep("advertise", old.store.advertise, wanted.store.advertise);
  keep("leader_timeout", old.store.leader_timeout, wanted.store.leader_timeout);
  keep("users.socket", old.users.socket, wanted.users.socket);
  keep("tls", old.tls, wanted.tls);
  keep("metrics.listen", old.metrics_listen, wanted.metrics_listen);
  keep("http.listen", old.http_listen, wanted.http_listen);
  // The transport's limit on a message is made from it, so it can be lowered but not raised.
  if (wanted.limits.max_payload_bytes > old.limits.max_payload_bytes) {
    keep("limits.max_payload_bytes", old.limits.max_payload_bytes, wanted.limits.max_payload_bytes);
  }
}

void report_differing_pools(const State& state, v1::ReloadResponse& report) {
  for (const auto& [name, pool] : state.pools) {
    if (pool.dormant) continue;
    if (!pool.configured) report.add_pools_not_in_file(name);
    if (!pool.configured ||
        !google::protobuf::util::MessageDifferencer::Equals(
            config::with_defaults(*pool.configured, state.settings->limits), pool.config())) {
      report.add_differing_pools(name);
    }
  }
}

bool runs_remotely(const engine::Task& task) { return task.progress().attempts.back().is_remote; }

// The keeper holds a durable command through a restart, and a remote node holds anything durable.
std::vector<engine::Task*> in_flight(const State& state) {
  std::vector<engine::Task*> tasks;
  for (const auto& [id, task] : state.running) {
    const bool carries_on =
        task->durable &&
        (runs_remotely(*task) || (state.phase == Phase::kRestarting && !task->spec().is_call()));
    if (!carries_on) tasks.push_back(task);
  }
  return tasks;
}

}  // namespace

Service::Service(config::Settings settings, store::Store& store, node::Node& node,
                 std::function<void()> on_exit, const Term* term)
    : store_(store),
      node_(node),
      term_(term),
      settings_(std::make_shared<config::Settings>(std::move(settings))),
      driver_(std::make_unique<Driver>(settings_, node, std::move(on_exit), term)),
      tasks_(*driver_, store, node),
      submissions_(*driver_, store, node, tasks_),
      pools_(*driver_, store, node),
      nodes_(*driver_) {
  node.prepare(*this->settings());
  if (archive() != nullptr) node.upload_output_to(*archive());
  // If this fails half-way, the driver must not act on what it has so far.
  driver_->inspect([&](State& state) {
    state.now = model::Clock::now();
    state.wall_now = wall_clock_now();
    recover(state, store, node, term);
    tasks_.index().loaded_down_to(state.next_id);
  });
  serve_hooks(*driver_, store, node);
  driver_->change([](State&) {});
  Backup::remove_draft(this->settings()->state_dir);
  committer_ = std::make_unique<Committer>(*driver_, store, node, term, tasks_.index());
}

Service::~Service() {
  committer_.reset();
  std::promise<void> background_is_done;
  driver_->in_background([&] { background_is_done.set_value(); });
  background_is_done.get_future().wait();
}

Cleaning::Parts Service::cleaning_parts() {
  return {*driver_, tasks_, committer_->retention(), committer_->jobs()};
}

Backup::Parts Service::backup_parts() {
  return {*driver_, store_, committer_->retention(), committer_->jobs()};
}

std::shared_ptr<const config::Settings> Service::settings() const {
  const MutexLock lock(mutex_);
  return settings_;
}

Status Service::status() {
  return driver_->read([](const State& state) {
    Status status{state.phase == Phase::kStopping, state.phase == Phase::kRestarting,
                  state.journal.trouble()};
    for (const auto& [name, pool] : state.pools) {
      status.waiting += pool.tasks_in[v1::TASK_STATE_WAITING];
      status.queued += pool.tasks_in[v1::TASK_STATE_QUEUED];
      status.running += pool.tasks_in[v1::TASK_STATE_RUNNING];
    }
    return status;
  });
}

model::Histogram Service::commit_latency() const { return committer_->latency(); }

std::vector<std::string> Service::warnings(const Caller& caller) {
  std::vector<std::string> warnings = schedules_.warnings(caller);
  std::ranges::move(hook_warnings(*driver_, caller), std::back_inserter(warnings));
  for (node::WorkerTrouble& trouble : node_.worker_troubles({})) {
    if (caller.may_see(trouble.pool)) warnings.push_back(std::move(trouble.text));
  }
  return warnings;
}

std::shared_ptr<const engine::CommitWaiter> Service::await_commit(std::function<void()> wake) {
  auto waiter = std::make_shared<engine::CommitWaiter>();
  waiter->wake = std::move(wake);
  const bool waits =
      driver_->ask([&](State& state) { return engine::await_commit(state, waiter); });
  return waits ? waiter : nullptr;
}

std::map<std::string, std::string> Service::stored_tokens() {
  return store_.records(store::RecordKind::kToken);
}

void Service::store_token(const std::string& name, std::optional<std::string> record) {
  driver_->change([&](State& state) {
    engine::note_token(state, name, record);
    state.journal.note_record(store::RecordKind::kToken, name, std::move(record));
  });
}

void Service::store_fleet_record(const std::string& name, std::string record) {
  driver_->change([&](State& state) {
    state.journal.note_record(store::RecordKind::kFleet, name, std::move(record));
  });
}

v1::ReloadResponse Service::reload(config::Settings settings) {
  v1::ReloadResponse report;
  keep_fixed_settings(*this->settings(), settings, report);
  node_.prepare(settings);
  const auto next = std::make_shared<const config::Settings>(std::move(settings));
  driver_->change([&](State& state) {
    engine::apply_settings(state, next);
    report_differing_pools(state, report);
  });
  {
    const MutexLock lock(mutex_);
    settings_ = next;
  }
  for (const node::WorkerTrouble& trouble : node_.worker_troubles(kPatienceWithWorkers)) {
    report.add_warnings(trouble.text);
  }
  for (const std::string& text : schedules_.warnings(Caller::local_admin()))
    report.add_warnings(text);
  return report;
}

void Service::begin_serving() {
  driver_->change([](State& state) { engine::begin_serving(state); });
  driver_->in_background([this] {
    remove_orphaned_output(settings()->state_dir,
                           [this](TaskId id) { return static_cast<bool>(tasks_.find(id)); });
  });
  driver_->in_background([this] { tasks_.load_index(); });
}

std::size_t Service::drain_worker_calls() {
  driver_->change([](State& state) {
    if (!state.holds_worker_calls) engine::hold_worker_calls(state);
  });
  return driver_->read([](const State& state) {
    return std::ranges::count_if(state.running, [&](const auto& entry) {
      const engine::Task& task = *entry.second;
      return !runs_remotely(task) && engine::uses_warm_worker(state, *task.spec().shared());
    });
  });
}

void Service::freeze(bool to_restart) {
  driver_->change([&](State& state) {
    state.hooks.awaited_until = state.now + kPatienceWithHooks;
    engine::freeze(state, to_restart ? Phase::kRestarting : Phase::kStopping);
  });
}

std::size_t Service::tasks_in_flight() {
  return driver_->ask([](const State& state) { return in_flight(state).size(); });
}

bool Service::is_frozen() {
  return driver_->ask([](const State& state) {
    return state.sweeps.empty() &&
           (state.now >= state.hooks.awaited_until || !engine::are_hooks_busy(state));
  });
}

void Service::interrupt_tasks_in_flight() {
  driver_->change([](State& state) {
    for (engine::Task* task : in_flight(state)) {
      engine::interrupt(state, *task, model::StopCause::kDaemonStop);
    }
  });
}

void Service::close_store() { committer_->stop(); }

}  // namespace poold::service
