#include "engine/admission.h"

#include "engine/attempts.h"
#include "engine/dependencies.h"
#include "engine/earmarks.h"
#include "engine/explain.h"
#include "engine/keys.h"
#include "engine/lanes.h"
#include "engine/lifecycle.h"
#include "engine/pools.h"
#include "engine/starts.h"
#include "engine/wait_queues.h"
#include "model/refusal.h"
#include "model/spec_diff.h"

namespace poold::engine {
namespace {

// Ids of tasks that are never stored are reserved this many at a time, so that none is reused.
constexpr TaskId kIdsPerLease = 10'000'000;

enum class Verdict { kAnswered, kNeedsRoom, kNeedsTime, kRunsOnCaller };

// The admission of one draft.
class Candidate {
 public:
  Candidate(State& state, const SubmissionPtr& submission)
      : state_(state), submission_(submission), draft_(submission->drafts[submission->next]) {}

  // `turn` is a pool in which no other submission waits ahead of this one, or null.
  Verdict decide(const Pool* turn) {
    // A request's first draft never waits for bulk work, so that a small one is always quick.
    const bool is_bulk = submission_->next > 0;
    if (is_bulk && !state_.can_work()) return Verdict::kNeedsTime;
    if (draft_.error) return answer(draft_.error);
    if (Task* original = find_original()) return answer_repeat(*original);
    if (Task* twin = find_by_unique_text()) return answer(*twin);
    const auto found = state_.pools.find(task().spec().pool());
    if (found == state_.pools.end() || found->second.dormant) {
      return refuse(v1::ERROR_REASON_NOT_FOUND,
                    "there is no pool named '" + task().spec().pool() + "'");
    }
    pool_ = &found->second;
    task().durable = pool_->config().durable();
    if (is_bulk && !state_.can_write(Bulk::kAdmissions, task())) return Verdict::kNeedsTime;
    return decide_in_pool(turn);
  }

  // Where it is to wait, if it needs room.
  Pool& pool() const { return *pool_; }
  Serial gate() const { return gate_; }

 private:
  Task& task() const { return *draft_.task; }
  Duration delay() const {
    return std::max(draft_.delay, Duration(draft_.not_before - state_.wall_now));
  }

  // Refusals are returned, not thrown: a whole flood may be refused, and throwing is slow.
  Verdict decide_in_pool(const Pool* turn) {
    if (state_.phase == Phase::kStopping) {
      return reject(v1::ERROR_REASON_SHUT_DOWN, "the daemon is stopping");
    }
    if (pool_->state != v1::POOL_STATE_RUNNING) {
      return reject(v1::ERROR_REASON_SHUT_DOWN, "pool " + pool_->name + " is shut down");
    }
    task().lane = &lane_for(state_, *pool_, task().spec());
    if (task().lane->refusal) return answer(task().lane->refusal);
    bool waits = delay() > Duration::zero() || task().progress().is_held;
    for (const TaskPtr& dependency : draft_.unmet) {
      if (task().durable && !dependency->durable) {
        return refuse(v1::ERROR_REASON_INVALID_REQUEST,
                      fmt::format("a durable task cannot depend on task {}, which is not durable",
                                  dependency->id));
      }
      waits |= dependency->state != v1::TASK_STATE_SUCCEEDED;
    }
    if (const std::string limit = limit_reached(waits); !limit.empty()) {
      return reject(v1::ERROR_REASON_AT_LIMIT,
                    "limits." + limit + " is reached; try again when tasks have ended");
    }
    if (const std::optional<Verdict> verdict = check_quota_and_key_queue()) return *verdict;
    if (waits) return admit_waiting();
    return offer(/*is_behind_others=*/pool_ != turn && do_others_need_the_room());
  }

  // Whether the queue's free room is needed by due tasks or by submissions that came earlier. Due
  // tasks may be waiting only for a commit, so a newcomer that will not wait gets what they leave.
  bool do_others_need_the_room() const {
    const Scheduler& scheduler = pool_->scheduler;
    if (pool_->wait_queue.empty() && scheduler.due() == 0) return false;
    return draft_.wait_for_room || scheduler.queued() + scheduler.due() >= scheduler.config().queue;
  }

  Task* find_original() const {
    if (draft_.claim == nullptr || draft_.is_wanted_again) return nullptr;
    const TaskPtr& claimed = draft_.claim->task;
    if (claimed && !claimed->withdrawn) return &*claimed;
    return draft_.original ? &*draft_.original : nullptr;
  }

  Task* find_by_unique_text() const {
    if (draft_.unique.empty()) return nullptr;
    const auto found = state_.unique_tasks.find({task().spec().owner().id, draft_.unique});
    return found != state_.unique_tasks.end() ? found->second : nullptr;
  }

  Verdict answer_repeat(Task& original) {
    const std::string_view request_id = task().spec().request_id();
    if (!request_id.empty()) {
      auto names =
          model::differences(original.spec(), original.progress().revision.get(), task().spec());
      // The handler's pool may have changed since.
      if (draft_.leaves_pool_to_handler) std::erase(names, "pool");
      if (!names.empty()) {
        return refuse(
            v1::ERROR_REASON_REQUEST_ID_CONFLICT,
            fmt::format("the request id '{}' belongs to task {}, which is different in: {}",
                        request_id, original.id, fmt::join(names, ", ")));
      }
    }
    return answer(original);
  }

  // The daemon's limit that this task would exceed, as "name (value)". Empty if there is none.
  std::string limit_reached(bool waits) const {
    const config::Limits& limits = state_.settings->limits;
    if (state_.unfinished_count >= limits.max_unfinished_tasks) {
      return fmt::format("max_unfinished_tasks ({})", limits.max_unfinished_tasks);
    }
    // Those who wait for room hold their specs in memory too.
    const std::uint64_t ahead = submission_->waits_at == nullptr ? pool_->wait_queue_bytes : 0;
    if (state_.unfinished_bytes + ahead + task().spec().size() > limits.max_unfinished_bytes) {
      return fmt::format("max_unfinished_bytes ({})", format_size(limits.max_unfinished_bytes));
    }
    if (waits && pool_->tasks_in[v1::TASK_STATE_WAITING] >= limits.max_waiting_tasks) {
      return fmt::format("max_waiting_tasks ({})", limits.max_waiting_tasks);
    }
    if (state_.key_count >= limits.max_keys && !task().spec().key().empty() &&
        find_key(*pool_, task()) == nullptr) {
      return fmt::format("max_keys ({})", limits.max_keys);
    }
    if (state_.shape_count >= limits.max_shapes && task().spec().shared()->shape &&
        task().lane->unfinished == 0) {
      return fmt::format("max_shapes ({})", limits.max_shapes);
    }
    return {};
  }

  // Nothing if the task is within both its owner's quota and its key's queue limit.
  std::optional<Verdict> check_quota_and_key_queue() {
    const v1::PoolConfig& config = pool_->config();
    if (const Share& share = *task().lane->share;
        config.owner_quota() > 0 && share.unfinished >= config.owner_quota()) {
      if (draft_.wait_for_room) return wait_at_gate(share.serial);
      return reject(v1::ERROR_REASON_AT_LIMIT,
                    fmt::format("the owner_quota of pool {} ({}) is reached; try again when some "
                                "of your tasks have ended",
                                pool_->name, config.owner_quota()));
    }
    const Key* key = config.key_queue() > 0 ? find_key(*pool_, task()) : nullptr;
    if (key == nullptr || key->unfinished - key->running < config.key_queue()) return {};
    if (draft_.wait_for_room) return wait_at_gate(key->serial);
    // Not even discard_oldest makes room for one key at the cost of another.
    const Policy policy = pool_->scheduler.config().policy;
    if (policy == Policy::kDiscard || policy == Policy::kDiscardOldest) {
      return discard("discarded: its key had key_queue tasks waiting");
    }
    return reject_as_saturated(
        fmt::format(" for the key '{}', which has key_queue ({}) tasks waiting",
                    printable(key->text), config.key_queue()));
  }

  Verdict wait_at_gate(Serial gate) {
    gate_ = gate;
    return Verdict::kNeedsRoom;
  }

  Verdict admit_waiting() {
    accept(v1::TASK_STATE_WAITING);
    const bool has_delay = delay() > Duration::zero();
    Progress& progress = task().mutable_progress();
    if (has_delay) progress.due_time = task().submit_time + delay().count();
    progress.reason = reason_to_wait(has_delay, !draft_.after.empty());
    hold_back(state_, task(), delay(), draft_.unmet);
    return answer(task());
  }

  Verdict offer(bool is_behind_others) {
    if (auto opening = is_behind_others ? std::nullopt : engine::offer(state_, *pool_, task())) {
      return admit_queued(std::move(*opening));
    }
    if (draft_.wait_for_room) return Verdict::kNeedsRoom;
    switch (pool_->scheduler.config().policy) {
      case Policy::kCallerRuns: return run_on_caller();
      case Policy::kDiscard: return discard();
      case Policy::kDiscardOldest: return displace();
      default: return reject_as_saturated({});
    }
  }

  Verdict admit_queued(Opening opening) {
    accept(v1::TASK_STATE_QUEUED);
    answer(task());
    task().evictable = true;
    take_opening(state_, task(), std::move(opening));
    return Verdict::kAnswered;
  }

  Verdict run_on_caller() {
    if (pool_->scheduler.is_held()) return reject_as_saturated(", and paused");
    if (must_wait_for(state_, *pool_, task(), find_key(*pool_, task()))) {
      return reject_as_saturated(", and the task's key is at its limit");
    }
    Placement placement = place_newcomer(state_, *pool_, task(), /*on_caller=*/true);
    if (!placement) {
      const bool is_declined = !task().lane->spec->names_program() && !pool_->has_fleet &&
                               !would_take(state_, *pool_, state_.local, *task().lane);
      return reject_as_saturated(is_declined ? ", and the handler is unavailable"
                                             : ", and no node has room for the task");
    }
    if (state_.on_caller >= state_.settings->limits.max_caller_runs) {
      return reject_as_saturated(", and limits.max_caller_runs is reached");
    }
    accept(v1::TASK_STATE_QUEUED);
    ++pool_->caller_runs;
    task().links().blocked_submission = submission_;
    answer(task(),
           /*holds_the_call=*/submission_->mailbox->interest() == Mailbox::Interest::kOutcome);
    start_attempt(state_, task(), nullptr, std::move(placement));
    return Verdict::kRunsOnCaller;
  }

  Verdict discard(const char* reason = "discarded: its pool was saturated") {
    accept(v1::TASK_STATE_QUEUED);
    finish(state_, task(), v1::TASK_STATE_DISCARDED, reason);
    return answer(task());
  }

  Verdict displace() {
    Task* victim = pool_->scheduler.queue().first_to_evict();
    if (victim == nullptr || victim->priority > task().priority) return discard();
    finish(state_, *victim, v1::TASK_STATE_DISCARDED,
           fmt::format("discarded to make room for task {}", state_.next_id));
    return admit_queued({});
  }

  void count_rejection() {
    ++pool_->rejected;
    ++activity_now(state_, *pool_).rejected;
    note_pool_change(state_, pool_->name);
  }

  Verdict reject_as_saturated(std::string_view detail) {
    count_rejection();
    auto error = std::make_shared<v1::Error>();
    const v1::PoolStats& counts = *error->mutable_stats() = counts_of(*pool_);
    error->set_reason(v1::ERROR_REASON_SATURATED);
    error->set_message(
        fmt::format("pool {} is saturated{}: pool size {}, active {}, queued {}, completed {}",
                    pool_->name, detail, counts.pool_size(), counts.active_count(),
                    counts.queued_count(), counts.completed_task_count()));
    return answer(std::move(error));
  }

  // Counts against the pool, unlike a refusal for a fault in the request.
  Verdict reject(v1::ErrorReason reason, std::string_view message) {
    count_rejection();
    return refuse(reason, message);
  }

  Verdict refuse(v1::ErrorReason reason, std::string_view message) {
    return answer(std::make_shared<v1::Error>(model::make_error(reason, message)));
  }

  void accept(v1::TaskState first_state) {
    Task& accepted = task();
    state_.journal.take_room(Bulk::kAdmissions, accepted);
    accepted.id = state_.next_id++;
    accepted.state = first_state;
    accepted.submit_time = state_.wall_now;
    accepted.queued_at = state_.now;
    add_task(state_, *pool_, accepted);
    if (!draft_.unique.empty()) hold_unique(state_, accepted, std::move(draft_.unique));
    if (draft_.claim != nullptr) {
      draft_.claim->task = draft_.task;
      accepted.links().claim = std::exchange(draft_.claim, nullptr);
    }
    if (!draft_.after.empty())
      set_dependencies(state_, accepted, draft_.after, draft_.must_succeed);
    accepted.durable ? state_.journal.note(accepted) : lease_id(accepted);
  }

  void lease_id(Task& accepted) {
    if (accepted.id >= state_.leased_ids) {
      state_.leased_ids = accepted.id + kIdsPerLease;
      state_.lease_ticket = state_.journal.note_next_id(state_.leased_ids);
    }
    accepted.ticket = state_.lease_ticket;
    if (state_.journal.is_committed(accepted.ticket)) return;
    state_.after_commit.leases.emplace_back(state_.journal.await(accepted.ticket), accepted);
  }

  Receipt blank_receipt() const { return {.index = submission_->first_index + submission_->next}; }

  Verdict answer(std::shared_ptr<const v1::Error> error) {
    Receipt receipt = blank_receipt();
    receipt.error = std::move(error);
    submission_->last_id = 0;
    deliver(state_, submission_->mailbox, std::move(receipt), nullptr);
    return Verdict::kAnswered;
  }

  Verdict answer(Task& made, bool holds_the_call = false) {
    Receipt receipt = blank_receipt();
    receipt.id = submission_->last_id = made.id;
    receipt.is_repeat = &made != &task();
    receipt.lack_of_node = lack_of_node(state_, made);
    receipt.result_follows = draft_.wait_for_result || holds_the_call;
    if (!receipt.result_follows &&
        submission_->mailbox->interest() == Mailbox::Interest::kOutcome) {
      receipt.task = Snapshot(made);
    }
    if (state_.journal.is_committed(made.ticket)) {
      deliver(state_, submission_->mailbox, std::move(receipt), &made);
    } else {
      state_.after_commit.receipts.push_back({state_.journal.await(made.ticket),
                                              submission_->mailbox, std::move(receipt),
                                              TaskPtr(made)});
    }
    return Verdict::kAnswered;
  }

  State& state_;
  const SubmissionPtr& submission_;
  Draft& draft_;
  Pool* pool_ = nullptr;
  Serial gate_ = kNoGate;
};

// Leaves the submission wherever it has to wait.
void admit_some(State& state, const SubmissionPtr& submission) {
  // In a restart the call is about to be ended, and its client then asks the next server.
  if (state.phase == Phase::kRestarting) return stop_waiting(state, *submission);
  while (submission->next < submission->drafts.size()) {
    Candidate candidate(state, submission);
    const Verdict verdict = candidate.decide(submission->waits_at);
    if (verdict == Verdict::kNeedsRoom) {
      return wait_at(state, candidate.pool(), candidate.gate(), submission);
    }
    if (verdict == Verdict::kNeedsTime) {
      return submission->waits_at != nullptr ? state.touch(*submission->waits_at)
                                             : state.unfinished_submissions.push_back(submission);
    }
    --state.work_left;
    Draft& draft = submission->drafts[submission->next++];
    state.claims.release(draft.claim);
    draft = {};
    if (verdict == Verdict::kRunsOnCaller) return stop_waiting(state, *submission);
  }
  stop_waiting(state, *submission);
  submission->is_decided = true;
}

// For a submission whose call has gone to sleep.
void resume(State& state, const SubmissionPtr& submission) {
  admit_some(state, submission);
  if (submission->is_decided && submission->mailbox->interest() != Mailbox::Interest::kOutcome) {
    state.wake(submission->mailbox);
  }
}

}  // namespace

void claim_drafts(State& state, Submission& submission) {
  for (Draft& draft : submission.drafts) {
    if (draft.task) draft.claim = state.claims.acquire(draft.task);
  }
}

void submit(State& state, const SubmissionPtr& submission) { admit_some(state, submission); }

void abandon(State& state, Submission& submission) {
  for (; submission.next < submission.drafts.size(); ++submission.next) {
    state.claims.release(submission.drafts[submission.next].claim);
  }
  stop_waiting(state, submission);
}

void resume_submissions(State& state) {
  auto& submissions = state.unfinished_submissions;
  for (std::size_t left = submissions.size(); left > 0 && state.can_work(); --left) {
    const SubmissionPtr submission = std::move(submissions.front());
    submissions.pop_front();
    resume(state, submission);
  }
}

bool admit_from_wait_queue(State& state, Pool& pool) {
  const int work_before = state.work_left;
  while (!pool.wait_queue.empty()) {
    const SubmissionPtr first = pool.wait_queue.front();
    resume(state, first);
    if (first->waits_at == &pool && first->gate == kNoGate) break;
    if (!state.can_work()) break;
  }
  return state.work_left != work_before;
}

void deliver(State& state, const MailboxPtr& mailbox, Receipt receipt, Task* task) {
  const bool result_follows = receipt.result_follows;
  if (mailbox->add(std::move(receipt))) state.wake(mailbox);
  if (result_follows) watch(state, *task, mailbox);
}

}  // namespace poold::engine
