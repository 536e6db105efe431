#pragma once

#include <absl/container/inlined_vector.h>

#include <atomic>
#include <memory>
#include <utility>
#include <vector>

#include "api/values.h"
#include "model/assignment.h"
#include "store/rows.h"

namespace poold::engine {

using model::Progress;
using model::StopCause;
using model::TaskId;
using model::Time;

// Numbers the commits to the store.
using Ticket = std::uint64_t;

class Mailbox;
struct Claim;
struct Key;
struct Lane;
struct Pool;
struct Submission;

// An owner, and the text that only one of their unfinished tasks can have.
using UniqueText = std::pair<std::uint64_t, std::string>;

// What refers to a task, and what it refers to. Most queued tasks have none of this.
struct Links {
  absl::InlinedVector<std::shared_ptr<Mailbox>, 1> watchers;
  std::vector<TaskId> dependents;
  std::vector<TaskId> dependencies;  // Pinned until it ends.
  std::uint32_t must_succeed = 0;    // How many of those, from the first. The rest need only end.
  std::uint32_t obstacles = 0;       // Dependencies, delay and hold that it is still WAITING for.
  Time deadline;                     // Of its delay, back-off or timeout, if it has one.
  Claim* claim = nullptr;
  const UniqueText* unique = nullptr;
  std::shared_ptr<Submission> blocked_submission;  // Under caller_runs, goes on when this ends.
};

// Which of its scheduler's lists a task is in.
enum class Place : std::uint8_t { kNone, kDue, kQueue, kReturned, kParked, kReserved };

// A million of these may be queued, so it is 128 bytes, and the rest is allocated on demand.
//
// Part of the engine's state, except that any thread may read the first group of members once the
// task has an id, and `state`, spec() and progress() once the state is final.
class Task {
 public:
  explicit Task(model::Spec submitted) : spec_(std::move(submitted)) {}

  // With its edits. The next edit ends the reference, but not that to its request id or data.
  const model::Spec& spec() const {
    return spec_as_of(progress_ ? progress_->revision.get() : nullptr);
  }
  // For any thread that keeps the revision, which may be null.
  const model::Spec& spec_as_of(const model::Revision* revision) const {
    return revision != nullptr && revision->spec ? *revision->spec : spec_;
  }
  const Progress& progress() const;
  Progress& mutable_progress();
  Links& links();
  // Frees the links if nothing is left in them.
  void trim_links();
  model::AttemptId latest_attempt() const;
  // Null once it has ended. Defined in lane.h.
  Pool* pool() const;
  // Where another core wrote them last, asking for a batch's memory first hides most of the wait.
  void prefetch() const { prefetch_bytes(this, sizeof *this); }
  void prefetch_progress() const { prefetch_bytes(progress_.get(), sizeof(Progress)); }
  void prefetch_for_start() const {
    __builtin_prefetch(key);
    prefetch_bytes(next, sizeof *this);
  }
  // What it counts against retention, apart from output files.
  std::uint64_t bytes() const { return spec().size() + progress().bytes(); }

  TaskId id = 0;
  model::WallTime submit_time = 0;
  bool durable = true;

  Place place = Place::kNone;
  StopCause stop_cause = StopCause::kNone;  // Asked of the running attempt.
  bool evictable : 1 = false;               // By discard_oldest.
  bool on_caller : 1 = false;
  bool at_node : 1 = false;     // Its node has been told to start the running attempt.
  bool has_row : 1 = false;     // The store has it.
  bool withdrawn : 1 = false;   // It could not be stored, and its submitter is told so.
  bool recovered : 1 = false;   // An earlier server accepted it.
  bool in_cascade : 1 = false;  // It failed its dependents, or a dependency failed it.
  bool published : 1 = false;   // Its end has been announced.
  std::int32_t priority = 0;
  v1::TaskState state = v1::TASK_STATE_UNSPECIFIED;

 private:
  friend class TaskPtr;

  static void prefetch_bytes(const void* start, std::size_t size) {
    constexpr std::size_t kCacheLine = 64;
    for (std::size_t at = 0; start != nullptr && at < size; at += kCacheLine) {
      __builtin_prefetch(static_cast<const char*>(start) + at);
    }
  }

  std::atomic<std::uint32_t> references_{0};
  std::unique_ptr<Progress> progress_;
  const model::Spec spec_;

 public:
  std::unique_ptr<Links> maybe_links;
  Lane* lane = nullptr;  // These two until it ends.
  Key* key = nullptr;
  Ticket ticket = 0;  // The commit after which its state may be reported.
  Time queued_at;
  Task* previous = nullptr;  // In a ReadyQueue.
  Task* next = nullptr;
};

// Like std::shared_ptr<Task>, but half the size, and can be made from a task that has an owner.
class TaskPtr {
 public:
  TaskPtr() = default;
  explicit TaskPtr(Task& task) : task_(&task) {
    task_->references_.fetch_add(1, std::memory_order_relaxed);
  }
  TaskPtr(const TaskPtr& other) : TaskPtr(other ? TaskPtr(*other) : TaskPtr()) {}
  TaskPtr(TaskPtr&& other) noexcept : task_(std::exchange(other.task_, nullptr)) {}
  TaskPtr& operator=(TaskPtr other) noexcept {
    std::swap(task_, other.task_);
    return *this;
  }
  ~TaskPtr() {
    if (task_ != nullptr && task_->references_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      delete task_;
    }
  }

  explicit operator bool() const { return task_ != nullptr; }
  Task& operator*() const { return *task_; }
  Task* operator->() const { return task_; }

 private:
  Task* task_ = nullptr;
};

// Whether it is queued for its first attempt, and so has neither a reason nor a node.
inline bool is_untried(v1::TaskState state, const Progress& progress) {
  return state == v1::TASK_STATE_QUEUED && progress.attempts.empty() && progress.reason.empty();
}

// Takes the fields that it needs out of `spec`.
TaskPtr make_task(v1::TaskSpec& spec, const model::Owner& owner);
// Leaves the spec's dependencies in `spec`, which is otherwise scratch space. Throws a StoreError
// if the row is damaged.
TaskPtr task_from_row(const store::TaskRow& row, v1::TaskSpec& spec);

// A task at one moment, which any thread can read.
class Snapshot {
 public:
  Snapshot() = default;
  explicit Snapshot(Task& task);

  explicit operator bool() const { return static_cast<bool>(task_); }
  TaskId id() const { return task_->id; }
  const model::Spec& spec() const { return task_->spec_as_of(progress().revision.get()); }
  model::WallTime submit_time() const { return task_->submit_time; }
  v1::TaskState state() const { return state_; }
  const Progress& progress() const;
  // The task as it is now, which is the engine's.
  const TaskPtr& live() const { return task_; }

 private:
  TaskPtr task_;
  v1::TaskState state_ = v1::TASK_STATE_UNSPECIFIED;
  std::shared_ptr<const Progress> unfinished_progress_;
};

}  // namespace poold::engine
