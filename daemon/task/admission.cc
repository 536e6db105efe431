#include "task/admission.h"

#include <google/protobuf/util/message_differencer.h>

#include "exec/process_terms.h"
#include "task/attempt.h"
#include "task/cancel.h"
#include "task/engine.h"
#include "task/history.h"
#include "task/lifecycle.h"
#include "task/pools.h"
#include "task/refusal.h"
#include "task/room.h"
#include "task/stats.h"

namespace poold::task {
namespace {

// Ids of tasks that are never stored are reserved this many at a time, so that none is reused.
constexpr TaskId kIdsPerLease = 1'000'000;

// The admission of one draft.
class Candidate {
 public:
  enum class Verdict { kAnswered, kNeedsRoom, kRunsOnCaller };

  Candidate(State& state, const std::shared_ptr<Submission>& submission)
      : state_(state),
        submission_(submission),
        spec_(submission->specs[static_cast<int>(submission->next)]),
        draft_(submission->drafts[submission->next]),
        task_(draft_.task) {}

  Verdict decide(const Pool* turn) {
    if (draft_.error) return answer(draft_.error);
    try {
      if (const TaskPtr original = find_original()) return answer(original);
      pool_ = &find_pool(state_, spec_.pool());
      if (const std::string why = why_closed(); !why.empty())
        return reject(make_error(v1::ERROR_REASON_SHUT_DOWN, why));
      check_work();
      task_->id = state_.next_id;
      task_->durable = pool_->config().durable();
      const bool waits = must_wait();
      if (const std::string limit = limit_reached(waits); !limit.empty()) {
        return reject(
            make_error(v1::ERROR_REASON_AT_LIMIT,
                       "limits." + limit + " is reached; try again when tasks have ended"));
      }
      if (waits) return admit_waiting();
      return offer(/*behind_others=*/pool_ != turn && pool_->has_waiters);
    } catch (const Refusal& refusal) {
      return answer(std::make_shared<v1::Error>(refusal.error()));
    }
  }

  Pool* pool() const { return pool_; }

 private:
  TaskPtr find_original() const {
    if (!draft_.claim) return nullptr;
    const TaskPtr& claimed = draft_.claim->task;
    TaskPtr original = claimed && !claimed->withdrawn ? claimed : draft_.original;
    // The umask comes from the submitter's shell, and older clients send none.
    const auto comparable = [](const Task& task) {
      v1::TaskSpec spec = task.spec.unpack();
      if (spec.has_command()) spec.mutable_command()->clear_umask();
      return spec;
    };
    if (original && !google::protobuf::util::MessageDifferencer::Equals(comparable(*original),
                                                                        comparable(*task_))) {
      refuse(v1::ERROR_REASON_REQUEST_ID_CONFLICT,
             "the request id '{}' belongs to task {}, which is different", spec_.request_id(),
             original->id);
    }
    return original;
  }

  void check_work() const {
    if (spec_.has_call()) {
      find_handler(*state_.setup, spec_.call().handler());
      return;
    }
    check_command_allowed(*pool_->terms, *task_);
    if (const std::string why =
            exec::why_keeper_is_too_old(spec_.command(), state_.engine.keeper.welcome());
        !why.empty()) {
      refuse(v1::ERROR_REASON_WRONG_STATE, "{}", why);
    }
    if (spec_.command().memory_limit() > 0 && !state_.engine.keeper.welcome().memory_limits()) {
      refuse(v1::ERROR_REASON_WRONG_STATE,
             "a memory limit cannot be enforced here: the daemon needs a delegated cgroup v2 with "
             "the memory controller, as its systemd unit gives it");
    }
  }

  // Why the daemon or the pool takes nothing now, or empty. Unlike a fault in the request, this can
  // meet a flood of submissions, which exceptions would make slow to turn away.
  std::string why_closed() const {
    if (state_.phase == Phase::kStopping) return "the daemon is stopping";
    return pool_->state != v1::POOL_STATE_RUNNING ? "pool " + pool_->name + " is shut down" : "";
  }

  // The same for a limit, as its key and value.
  std::string limit_reached(bool waits) const {
    const config::Limits& limits = state_.settings().limits;
    if (state_.unfinished_count >= limits.max_unfinished_tasks) {
      return fmt::format("max_unfinished_tasks ({})", limits.max_unfinished_tasks);
    }
    // Those who wait for room hold their specs in memory too.
    const std::uint64_t ahead = submission_->line == nullptr ? pool_->bytes_in_line : 0;
    if (state_.unfinished_bytes + ahead + task_->spec.size() > limits.max_unfinished_bytes) {
      return fmt::format("max_unfinished_bytes ({})", format_size(limits.max_unfinished_bytes));
    }
    if (waits && pool_->tasks_in[v1::TASK_STATE_WAITING] >= limits.max_waiting_tasks) {
      return fmt::format("max_waiting_tasks ({})", limits.max_waiting_tasks);
    }
    return {};
  }

  bool must_wait() const {
    bool waits = to_duration(spec_.delay()) > Duration::zero();
    for (const TaskPtr& dependency : draft_.dependencies) {
      if (task_->durable && !dependency->durable) {
        refuse(v1::ERROR_REASON_INVALID_REQUEST,
               "a durable task cannot depend on task {}, which is not durable", dependency->id);
      }
      waits |= dependency->state != v1::TASK_STATE_SUCCEEDED;
    }
    return waits;
  }

  Verdict admit_waiting() {
    accept(v1::TASK_STATE_WAITING);
    const Duration delay = to_duration(spec_.delay());
    stored::Progress& progress = task_->mutable_progress();
    if (delay > Duration::zero()) progress.set_due_time(task_->submit_time + delay.count());
    progress.set_reason(spec_.after().empty()      ? "waiting for its delay"
                        : delay > Duration::zero() ? "waiting for its delay and dependencies"
                                                   : "waiting for its dependencies");
    hold_back(state_, task_, delay, draft_.dependencies);
    return answer(task_);
  }

  Verdict offer(bool behind_others) {
    Job job = job_for(state_.engine, task_);
    const Admission admission =
        behind_others ? Admission::kSaturated : pool_->threads->offer(job, {task_->priority});
    if (admission == Admission::kAccepted) {
      accept(v1::TASK_STATE_QUEUED);
      return answer(task_);
    }
    if (admission == Admission::kNoThread) {
      return reject(make_error(
          v1::ERROR_REASON_AT_LIMIT,
          "pool " + pool_->name + " could not start a thread: the system has none to spare"));
    }
    if (submission_->wait_for_room) return Verdict::kNeedsRoom;
    switch (pool_->config().policy()) {
      case v1::POLICY_CALLER_RUNS: return run_on_caller(job);
      case v1::POLICY_DISCARD: return discard();
      case v1::POLICY_DISCARD_OLDEST: return displace(job);
      default: return reject_as_saturated({});
    }
  }

  Verdict run_on_caller(Job& job) {
    if (pool_->paused) return reject_as_saturated(", and paused");
    if (state_.on_caller >= state_.settings().limits.max_caller_runs) {
      return reject_as_saturated(", and limits.max_caller_runs is reached");
    }
    if (state_.engine.callers->offer(job) != Admission::kAccepted)
      return reject_as_saturated(", and there is no thread to spare");
    accept(v1::TASK_STATE_QUEUED);
    set_on_caller(state_, *task_, true);
    ++pool_->caller_runs;
    task_->ties().held_submission = submission_;
    answer(task_);
    return Verdict::kRunsOnCaller;
  }

  Verdict discard() {
    accept(v1::TASK_STATE_QUEUED);
    end(state_, task_, v1::TASK_STATE_DISCARDED, "discarded: its pool was saturated");
    return answer(task_);
  }

  Verdict displace(Job& job) {
    const Job evicted = pool_->threads->displace(job, {task_->priority});
    if (job) return discard();
    accept(v1::TASK_STATE_QUEUED);
    if (evicted) {
      end(state_, state_.find(evicted.tag()), v1::TASK_STATE_DISCARDED,
          fmt::format("discarded to make room for task {}", task_->id));
    }
    return answer(task_);
  }

  Verdict reject_as_saturated(std::string_view detail) {
    v1::PoolStats counts = counts_of(*pool_);
    counts.set_rejected_count(counts.rejected_count() + 1);
    v1::Error error = make_error(
        v1::ERROR_REASON_SATURATED,
        fmt::format("pool {} is saturated{}: pool size {}, active {}, queued {}, completed {}",
                    pool_->name, detail, counts.pool_size(), counts.active_count(),
                    counts.queued_count(), counts.completed_task_count()));
    *error.mutable_stats() = std::move(counts);
    return reject(std::move(error));
  }

  Verdict reject(v1::Error error) {
    ++pool_->rejected;
    return answer(std::make_shared<v1::Error>(std::move(error)));
  }

  // A worker may hold the task's job already, but cannot start it before the lock is released.
  void accept(v1::TaskState first_state) {
    ++state_.next_id;
    task_->state = first_state;
    task_->submit_time = wall_clock_now();
    task_->queued_at = Clock::now();
    enrol(state_, *pool_, task_);
    if (draft_.claim) {
      draft_.claim->task = task_;
      task_->ties().claim = draft_.claim;
    }
    if (!spec_.after().empty()) {
      task_->ties().pinned_dependencies.assign(spec_.after().begin(), spec_.after().end());
      pin(state_, task_->ties().pinned_dependencies);
    }
    if (task_->durable) return state_.journal.note(task_);
    if (task_->id >= state_.leased_ids) {
      state_.leased_ids = task_->id + kIdsPerLease;
      state_.lease_ticket = state_.journal.note_next_id(state_.leased_ids);
    }
    task_->ticket = state_.lease_ticket;
  }

  Receipt blank_receipt() const { return {.index = submission_->first_index + submission_->next}; }

  Verdict answer(std::shared_ptr<const v1::Error> error) {
    Receipt receipt = blank_receipt();
    receipt.error = std::move(error);
    deliver(state_, submission_->inbox, std::move(receipt), nullptr);
    return Verdict::kAnswered;
  }

  Verdict answer(const TaskPtr& task) {
    Receipt receipt = blank_receipt();
    receipt.task = Snapshot(task);
    const bool holds_the_call =
        task->on_caller && submission_->inbox->interest() == Inbox::Interest::kOutcome;
    receipt.result_follows = submission_->wait_for_result || holds_the_call;
    if (state_.journal.is_committed(task->ticket)) {
      deliver(state_, submission_->inbox, std::move(receipt), task);
      return Verdict::kAnswered;
    }
    state_.journal.after(task->ticket, [inbox = submission_->inbox, receipt = std::move(receipt),
                                        task](State& state, const std::string& failure) mutable {
      // Without its lease, the id could be given out again.
      if (!task->durable && !failure.empty()) withdraw(state, {&task, 1});
      if (task->withdrawn) {
        receipt = {.index = receipt.index,
                   .error = std::make_shared<v1::Error>(make_error(
                       v1::ERROR_REASON_STORAGE, "the task could not be stored: " + failure))};
      }
      deliver(state, inbox, std::move(receipt), task);
    });
    return Verdict::kAnswered;
  }

  static void deliver(State& state, const InboxPtr& inbox, Receipt receipt, const TaskPtr& task) {
    const bool result_follows = receipt.result_follows;
    if (inbox->add(std::move(receipt))) state.to_wake.push_back(inbox);
    if (result_follows) watch(state, task, inbox);
  }

  State& state_;
  const std::shared_ptr<Submission>& submission_;
  const v1::TaskSpec& spec_;
  const Draft& draft_;
  const TaskPtr& task_;
  Pool* pool_ = nullptr;
};

}  // namespace

void submit(State& state, const std::shared_ptr<Submission>& submission) {
  if (Pool* full = admit_some(state, submission, nullptr)) join_line(state, *full, submission);
}

Pool* admit_some(State& state, const std::shared_ptr<Submission>& submission, const Pool* turn) {
  // In a restart the call is about to be ended, and its client then asks the next server.
  if (state.phase == Phase::kRestarting || submission->inbox->is_closed()) return nullptr;
  while (submission->next < submission->drafts.size()) {
    Candidate candidate(state, submission);
    const Candidate::Verdict verdict = candidate.decide(turn);
    if (verdict == Candidate::Verdict::kNeedsRoom) return candidate.pool();
    submission->drafts[submission->next++] = {};
    if (verdict == Candidate::Verdict::kRunsOnCaller) return nullptr;
  }
  submission->is_through = true;
  if (submission->inbox->interest() != Inbox::Interest::kOutcome)
    state.to_wake.push_back(submission->inbox);
  return nullptr;
}

void check_command_allowed(const Terms& terms, const Task& task) {
  const exec::PoolProfile& pool = terms.profile;
  if (pool.handlers_only) {
    refuse(v1::ERROR_REASON_NOT_PERMITTED, "pool {} runs handlers only", pool.name);
  }
  if (task.progress().untrusted() && pool.user.empty() && geteuid() == 0) {
    refuse(v1::ERROR_REASON_NOT_PERMITTED,
           "the daemon runs as root, so a submitter's commands need a pool that names a user, and "
           "pool {} does not",
           pool.name);
  }
}

}  // namespace poold::task
