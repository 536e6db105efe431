#include "engine/admission.h"

#include <google/protobuf/util/message_differencer.h>

#include "engine/attempts.h"
#include "engine/dependencies.h"
#include "engine/history.h"
#include "engine/lifecycle.h"
#include "engine/pools.h"
#include "model/refusal.h"

namespace poold::engine {
namespace {

// Ids of tasks that are never stored are reserved this many at a time, so that none is reused.
constexpr TaskId kIdsPerLease = 10'000'000;

// The names of the fields in which two specs differ.
std::vector<std::string> differences(const model::Spec& first, const model::Spec& second) {
  v1::TaskSpec a;
  v1::TaskSpec b;
  first.unpack(a);
  second.unpack(b);
  // The umask comes from the submitter's shell, and older clients send none.
  for (v1::TaskSpec* spec : {&a, &b}) {
    if (spec->has_command()) spec->mutable_command()->clear_umask();
  }
  std::vector<std::string> names;
  google::protobuf::util::MessageDifferencer differencer;
  const auto compare = [&](const google::protobuf::Message& x, const google::protobuf::Message& y) {
    for (int i = 0; i < x.GetDescriptor()->field_count(); ++i) {
      const auto* field = x.GetDescriptor()->field(i);
      if (field->real_containing_oneof() != nullptr) continue;
      if (!differencer.CompareWithFields(x, y, {field}, {field})) names.push_back(field->name());
    }
  };
  compare(a, b);
  if (a.work_case() != b.work_case()) {
    names.emplace_back("being a command or a call");
  } else {
    a.has_call() ? compare(a.call(), b.call()) : compare(a.command(), b.command());
  }
  return names;
}

enum class Verdict { kAnswered, kNeedsRoom, kNeedsTime, kRunsOnCaller };

// The admission of one draft.
class Candidate {
 public:
  Candidate(State& state, const SubmissionPtr& submission)
      : state_(state), submission_(submission), draft_(submission->drafts[submission->next]) {}

  // In `turn`, nobody is ahead of it.
  Verdict decide(const Pool* turn) {
    // A request's first draft never waits for bulk work, so that a small one is always quick.
    const bool is_bulk = submission_->next > 0;
    if (is_bulk && !state_.can_work()) return Verdict::kNeedsTime;
    if (draft_.error) return answer(draft_.error);
    if (Task* original = find_original()) return answer_repeat(*original);
    const auto found = state_.pools.find(task().spec.pool());
    if (found == state_.pools.end() || found->second.dormant) {
      return refuse(v1::ERROR_REASON_NOT_FOUND,
                    "there is no pool named '" + task().spec.pool() + "'");
    }
    pool_ = &found->second;
    task().durable = pool_->config().durable();
    if (is_bulk && !state_.can_write(Bulk::kAdmissions, task())) return Verdict::kNeedsTime;
    return decide_in_pool(turn);
  }

  Pool& pool() const { return *pool_; }

 private:
  Task& task() const { return *draft_.task; }

  // Refusals are returned, not thrown, as they can meet a flood of submissions.
  Verdict decide_in_pool(const Pool* turn) {
    if (state_.phase == Phase::kStopping) {
      return reject(v1::ERROR_REASON_SHUT_DOWN, "the daemon is stopping");
    }
    if (pool_->state != v1::POOL_STATE_RUNNING) {
      return reject(v1::ERROR_REASON_SHUT_DOWN, "pool " + pool_->name + " is shut down");
    }
    if (auto error = why_not_runnable(state_, *pool_, task())) {
      return answer(std::make_shared<v1::Error>(std::move(*error)));
    }
    bool waits = draft_.delay > Duration::zero();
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
    if (waits) return admit_waiting();
    return offer(/*is_behind_others=*/pool_ != turn && is_room_spoken_for());
  }

  // Those who go first may be waiting only for the store, with room to spare behind them.
  bool is_room_spoken_for() const {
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

  Verdict answer_repeat(Task& original) {
    const std::string_view request_id = task().spec.request_id();
    if (!request_id.empty()) {
      if (const auto names = differences(original.spec, task().spec); !names.empty()) {
        return refuse(
            v1::ERROR_REASON_REQUEST_ID_CONFLICT,
            fmt::format("the request id '{}' belongs to task {}, which is different in: {}",
                        request_id, original.id, fmt::join(names, ", ")));
      }
    }
    return answer(original);
  }

  // As its key and value, or empty.
  std::string limit_reached(bool waits) const {
    const config::Limits& limits = state_.settings->limits;
    if (state_.unfinished_count >= limits.max_unfinished_tasks) {
      return fmt::format("max_unfinished_tasks ({})", limits.max_unfinished_tasks);
    }
    // Those who wait for room hold their specs in memory too.
    const std::uint64_t ahead = submission_->waits_at == nullptr ? pool_->wait_queue_bytes : 0;
    if (state_.unfinished_bytes + ahead + task().spec.size() > limits.max_unfinished_bytes) {
      return fmt::format("max_unfinished_bytes ({})", format_size(limits.max_unfinished_bytes));
    }
    if (waits && pool_->tasks_in[v1::TASK_STATE_WAITING] >= limits.max_waiting_tasks) {
      return fmt::format("max_waiting_tasks ({})", limits.max_waiting_tasks);
    }
    return {};
  }

  Verdict admit_waiting() {
    accept(v1::TASK_STATE_WAITING);
    const bool has_delay = draft_.delay > Duration::zero();
    Progress& progress = task().mutable_progress();
    if (has_delay) progress.due_time = task().submit_time + draft_.delay.count();
    progress.reason = draft_.after.empty() ? "waiting for its delay"
                      : has_delay          ? "waiting for its delay and dependencies"
                                           : "waiting for its dependencies";
    hold_back(state_, task(), draft_.delay, draft_.unmet);
    return answer(task());
  }

  Verdict offer(bool is_behind_others) {
    const bool can_start = !is_held_up(state_, *pool_, task());
    if (auto slot = is_behind_others ? std::nullopt : pool_->scheduler.offer(can_start)) {
      return admit_queued(std::move(*slot));
    }
    if (draft_.wait_for_room) return Verdict::kNeedsRoom;
    switch (pool_->scheduler.config().policy) {
      case Policy::kCallerRuns: return run_on_caller(can_start);
      case Policy::kDiscard: return discard();
      case Policy::kDiscardOldest: return displace();
      default: return reject_as_saturated({});
    }
  }

  Verdict admit_queued(Slot slot) {
    accept(v1::TASK_STATE_QUEUED);
    answer(task());
    task().evictable = true;
    slot ? start_attempt(state_, task(), std::move(slot)) : pool_->scheduler.enqueue(task());
    state_.touch(*pool_);
    return Verdict::kAnswered;
  }

  Verdict run_on_caller(bool can_start) {
    if (pool_->scheduler.is_held()) return reject_as_saturated(", and paused");
    if (!can_start) return reject_as_saturated(", and the handler is unavailable");
    if (state_.on_caller >= state_.settings->limits.max_caller_runs) {
      return reject_as_saturated(", and limits.max_caller_runs is reached");
    }
    accept(v1::TASK_STATE_QUEUED);
    ++pool_->caller_runs;
    task().links().blocked_submission = submission_;
    answer(task(),
           /*holds_the_call=*/submission_->mailbox->interest() == Mailbox::Interest::kOutcome);
    start_attempt(state_, task(), nullptr);
    return Verdict::kRunsOnCaller;
  }

  Verdict discard() {
    accept(v1::TASK_STATE_QUEUED);
    finish(state_, task(), v1::TASK_STATE_DISCARDED, "discarded: its pool was saturated");
    return answer(task());
  }

  Verdict displace() {
    Task* victim = pool_->scheduler.first_to_evict();
    if (victim == nullptr || victim->priority > task().priority) return discard();
    finish(state_, *victim, v1::TASK_STATE_DISCARDED,
           fmt::format("discarded to make room for task {}", state_.next_id));
    return admit_queued(nullptr);
  }

  Verdict reject_as_saturated(std::string_view detail) {
    ++pool_->rejected;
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
    ++pool_->rejected;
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
    if (draft_.claim != nullptr) {
      draft_.claim->task = draft_.task;
      accepted.links().claim = std::exchange(draft_.claim, nullptr);
    }
    if (!draft_.after.empty()) pin(state_, accepted.links().dependencies = draft_.after);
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
};

void leave_wait_queue(State& state, Submission& submission) {
  Pool* pool = std::exchange(submission.waits_at, nullptr);
  if (pool == nullptr) return;
  pool->wait_queue_bytes -= submission.bytes;
  state.touch(*pool);
  pool->wait_queue.erase(submission.place);
}

void join_wait_queue(State& state, Pool& pool, const SubmissionPtr& submission) {
  if (submission->waits_at == &pool) return;
  leave_wait_queue(state, *submission);
  submission->waits_at = &pool;
  pool.wait_queue_bytes += submission->bytes;
  submission->place = pool.wait_queue.insert(pool.wait_queue.end(), submission);
  state.touch(pool);
}

// Leaves the submission wherever it has to wait.
void admit_some(State& state, const SubmissionPtr& submission) {
  // In a restart the call is about to be ended, and its client then asks the next server.
  if (state.phase == Phase::kRestarting) return leave_wait_queue(state, *submission);
  while (submission->next < submission->drafts.size()) {
    Candidate candidate(state, submission);
    const Verdict verdict = candidate.decide(submission->waits_at);
    if (verdict == Verdict::kNeedsRoom) return join_wait_queue(state, candidate.pool(), submission);
    if (verdict == Verdict::kNeedsTime) {
      return submission->waits_at != nullptr ? state.touch(*submission->waits_at)
                                             : state.unfinished_submissions.push_back(submission);
    }
    --state.work_left;
    Draft& draft = submission->drafts[submission->next++];
    state.claims.release(draft.claim);
    draft = {};
    if (verdict == Verdict::kRunsOnCaller) return leave_wait_queue(state, *submission);
  }
  leave_wait_queue(state, *submission);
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
  leave_wait_queue(state, submission);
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
    if (first->waits_at == &pool) break;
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
