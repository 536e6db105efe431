#include "task/attempt.h"

#include <future>
#include <random>

#include "task/admission.h"
#include "task/engine.h"
#include "task/lifecycle.h"
#include "task/pools.h"
#include "task/refusal.h"
#include "task/room.h"
#include "task/shutdown.h"

namespace poold::task {
namespace {

using namespace std::chrono_literals;

stored::Attempt& latest_attempt(Task& task) {
  return *task.mutable_progress().mutable_attempts()->rbegin();
}

Duration back_off(const v1::TaskSpec& spec, int failures) {
  thread_local std::minstd_rand random(std::random_device{}());
  Duration pause = spec.has_retry_backoff() ? to_duration(spec.retry_backoff()) : 1s;
  const Duration longest = std::max<Duration>(pause, 1h);
  for (int i = 1; i < failures && pause < longest; ++i) pause = std::min(2 * pause, longest);
  return pause +
         Duration(std::uniform_int_distribution<std::int64_t>(0, pause.count() / 4)(random));
}

void apply_stop_cause(stored::Attempt& attempt, exec::StopCause cause) {
  const auto set = [&](v1::TaskState state, std::string reason) {
    attempt.set_state(state);
    attempt.set_reason(std::move(reason));
  };
  switch (cause) {
    case keeper::STOP_CAUSE_CANCEL: return set(v1::TASK_STATE_CANCELLED, "cancelled while running");
    case keeper::STOP_CAUSE_TIMEOUT:
      return set(v1::TASK_STATE_TIMED_OUT,
                 "timed out after " + format_duration(Duration(attempt.run_time())));
    case keeper::STOP_CAUSE_SHUTDOWN_NOW:
      return set(v1::TASK_STATE_INTERRUPTED, "interrupted by shutdown-now");
    case keeper::STOP_CAUSE_DAEMON_STOP:
      return set(v1::TASK_STATE_INTERRUPTED,
                 "interrupted because the daemon was stopped or restarted");
    default: return;
  }
}

// One attempt on its worker's stack.
class Run {
 public:
  Run(Engine& engine, const TaskPtr& task) : engine_(engine), task_(task) {
    task->spec.unpack(spec_);
  }

  void operator()() {
    auto state = engine_.lock();
    if (!begin(*state)) return;
    std::future<bool> stored;
    if (needs_start_record()) stored = when_stored(*state);
    state.unlock();

    // A disk that refuses the record holds the task back until it recovers.
    while (stored.valid() && !stored.get() && interruption_.cause() == keeper::STOP_CAUSE_NONE) {
      stored = when_stored(*engine_.lock());
    }
    exec::Report report = execute();

    auto after = engine_.lock();
    const bool was_on_caller = task_->on_caller;
    task_->interruption = nullptr;
    conclude(*after, task_, spec_, std::move(report));
    // This worker's next start shares the commit. If there is none, its idle hook hurries it.
    after.unlock_without_committing();
    if (was_on_caller) release_spare_workers(engine_, terms_->profile.name);
  }

 private:
  bool begin(State& state) {
    Task& task = *task_;
    resumed_ = task.state == v1::TASK_STATE_RUNNING;
    // It may have been cancelled since this worker took it, or be kept for the next start.
    if (!resumed_ && (task.state != v1::TASK_STATE_QUEUED || state.phase != Phase::kServing))
      return false;
    terms_ = task.pool->terms;
    task.interruption = &interruption_;
    interruption_.request(task.stop_cause);
    if (!resumed_) record_start(state);
    attempt_ = task.progress().attempts_size();
    is_spawned_ = resumed_ && engine_.keeper.holds({task.id, attempt_});
    choose_executor();
    fill_room(state, *task.pool);
    return true;
  }

  void record_start(State& state) {
    const Duration waited = Clock::now() - task_->queued_at;
    stored::Attempt& attempt = *task_->mutable_progress().add_attempts();
    attempt.set_state(v1::TASK_STATE_RUNNING);
    attempt.set_worker(ThreadPool::this_worker_name());
    attempt.set_start_time(std::max(wall_clock_now(), task_->submit_time));
    attempt.set_queue_wait(waited.count());
    attempt.set_on_caller(task_->on_caller);
    if (spec_.has_command()) attempt.set_keeper_id(engine_.keeper.welcome().keeper_id());
    task_->pool->queue_wait.add(waited);
    set_state(state, task_, v1::TASK_STATE_RUNNING);
    announce_attempt(state, *task_);
  }

  // The configuration may have changed since the task was admitted.
  void choose_executor() {
    try {
      if (spec_.has_command() && !is_spawned_) check_command_allowed(*terms_, *task_);
      executor_ = spec_.has_call() ? &find_handler(*terms_->setup, spec_.call().handler())
                                   : &engine_.commands;
    } catch (const Refusal& refusal) {
      obstacle_ = refusal.what();
    }
  }

  bool needs_start_record() const {
    if (!task_->durable || resumed_ || executor_ == nullptr) return false;
    // A task that crashed the last server unrecorded must not crash every later one.
    return !executor_->is_idempotent() || (task_->recovered && executor_->can_crash_the_server());
  }

  std::future<bool> when_stored(State& state) const {
    auto promise = std::make_shared<std::promise<bool>>();
    if (state.journal.is_committed(task_->ticket)) {
      promise->set_value(!task_->withdrawn);
    } else {
      state.journal.after(task_->ticket, [promise](State&, const std::string& failure) {
        promise->set_value(failure.empty());
      });
    }
    return promise->get_future();
  }

  exec::Report execute() {
    if (executor_ == nullptr) return exec::Report::failure(obstacle_);
    if (!is_spawned_ && interruption_.cause() != keeper::STOP_CAUSE_NONE) return {};
    const exec::Assignment assignment{
        task_->id, attempt_, spec_, terms_->profile, terms_->setup->settings, interruption_};
    const Clock::time_point start = Clock::now();
    exec::Report report;
    try {
      // The keeper times commands, so that their limit holds while no server runs.
      const bool is_timed = spec_.has_call() && assignment.timeout() > Duration::zero();
      const Cleanup timer = is_timed ? time_out_after(assignment.timeout()) : Cleanup();
      report = executor_->run(assignment);
    } catch (const std::exception& error) {
      report = exec::Report::failure(error.what());
    } catch (...) {
      report = exec::Report::failure("the handler threw an exception");
    }
    if (spec_.has_call()) report.attempt.set_run_time((Clock::now() - start).count());
    return report;
  }

  Cleanup time_out_after(Duration timeout) const {
    return engine_.timers.after(timeout, [&engine = engine_, task = task_, attempt = attempt_] {
      const auto state = engine.lock();
      if (task->interruption != nullptr &&
          std::cmp_equal(task->progress().attempts_size(), attempt)) {
        interrupt(*task, keeper::STOP_CAUSE_TIMEOUT);
      }
    });
  }

  Engine& engine_;
  const TaskPtr& task_;
  v1::TaskSpec spec_;
  exec::Interruption interruption_;
  std::shared_ptr<const Terms> terms_;
  exec::Executor* executor_ = nullptr;
  std::string obstacle_;  // Why there is no executor.
  std::uint32_t attempt_ = 0;
  bool resumed_ = false;     // An earlier server recorded its start,
  bool is_spawned_ = false;  // and got as far as the keeper.
};

void retry_later(State& state, const TaskPtr& task, const v1::TaskSpec& spec) {
  const int failures = task->progress().attempts_size();
  const Duration pause = back_off(spec, failures);
  stored::Progress& progress = task->mutable_progress();
  progress.set_reason(
      fmt::format("waiting to retry; attempt {}: {}", failures, latest_attempt(*task).reason()));
  progress.set_due_time(wall_clock_now() + pause.count());
  Pool& pool = *task->pool;
  set_on_caller(state, *task, false);
  set_state(state, task, v1::TASK_STATE_WAITING);
  announce_attempt(state, *task);
  hold_back(state, task, pause, {});
  finish_drain_if_done(state, pool);
}

}  // namespace

Job job_for(Engine& engine, const TaskPtr& task) {
  return {[&engine, task] { Run(engine, task)(); }, task->id};
}

void interrupt(Task& task, exec::StopCause cause) {
  task.stop_cause = std::max(task.stop_cause, cause);
  if (task.interruption != nullptr) task.interruption->request(cause);
}

void conclude(State& state, const TaskPtr& task, const v1::TaskSpec& spec, exec::Report report) {
  Pool& pool = *task->pool;
  stored::Attempt& attempt = latest_attempt(*task);
  attempt.MergeFrom(report.attempt);
  exec::StopCause cause =
      std::max(std::exchange(task->stop_cause, keeper::STOP_CAUSE_NONE), report.stop_cause);
  // Only the keeper knows whether a stop reached the command before it had succeeded.
  if (spec.has_command() && attempt.state() == v1::TASK_STATE_SUCCEEDED &&
      report.stop_cause == keeper::STOP_CAUSE_NONE) {
    cause = keeper::STOP_CAUSE_NONE;
  }
  apply_stop_cause(attempt, cause);
  pool.run_time.add(Duration(attempt.run_time()));
  if (!task->on_caller) ++pool.completed;
  if (report.custody && task->durable) task->ties().custody.push_back(std::move(report.custody));

  const std::uint32_t retries = spec.has_retries() ? spec.retries() : pool.config().retries();
  if (attempt.state() == v1::TASK_STATE_SUCCEEDED) {
    if (!report.result.empty()) task->mutable_progress().set_result(std::move(report.result));
  } else if (cause < keeper::STOP_CAUSE_SHUTDOWN_NOW &&
             std::cmp_less_equal(task->progress().attempts_size(), retries) &&
             (task->durable || state.phase == Phase::kServing)) {
    return retry_later(state, task, spec);
  }
  end(state, task, attempt.state(), attempt.reason());
}

exec::Executor& find_handler(const Setup& setup, const std::string& name) {
  const auto found = setup.handlers.find(name);
  if (found != setup.handlers.end()) return *found->second.executor;
  std::vector<std::string_view> names;
  for (const auto& [known, handler] : setup.handlers) names.push_back(known);
  refuse(v1::ERROR_REASON_NOT_FOUND, "there is no handler named '{}'; there are {}", name,
         fmt::join(names, ", "));
}

}  // namespace poold::task
