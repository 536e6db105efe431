#pragma once

#include <absl/container/inlined_vector.h>

#include <chrono>
#include <memory>
#include <vector>

#include "api/values.h"
#include "common/cleanup.h"
#include "exec/executor.h"
#include "store/records.pb.h"
#include "store/rows.h"
#include "task/spec.h"

namespace poold::task {

using store::TaskId;
using Clock = std::chrono::steady_clock;
// Numbers the journal's commits.
using Ticket = std::uint64_t;

class Inbox;
struct Claim;
struct Pool;
struct Submission;

// What links a task to the rest of the daemon until its end has been published.
struct Ties {
  absl::InlinedVector<std::shared_ptr<Inbox>, 1> watchers;
  std::vector<TaskId> dependents;
  std::vector<TaskId> pinned_dependencies;
  std::uint32_t obstacles = 0;  // Dependencies and delay that it is still WAITING for.
  Cleanup timer;                // Its delay or back-off.
  std::shared_ptr<Claim> claim;
  std::shared_ptr<Submission> held_submission;  // Under caller_runs, goes on when the task ends.
  std::vector<Cleanup> custody;                 // Of reports that are not stored yet.
};

// A million of these may be queued, so whatever a plain queued task lacks is allocated on demand.
// Guarded by the engine's lock, except that the first group of members is constant once the task
// has an id, and `state` and `progress` are once the state is final.
struct Task {
  explicit Task(PackedSpec packed) : spec(std::move(packed)) {}
  static std::shared_ptr<Task> from_row(store::TaskRow row);

  const stored::Progress& progress() const {
    return progress_ ? *progress_ : stored::Progress::default_instance();
  }
  stored::Progress& mutable_progress();
  Ties& ties();
  // What it counts against retention: in memory or the database, and in output files.
  std::uint64_t record_bytes() const { return spec.size() + progress().ByteSizeLong(); }
  std::uint64_t file_bytes() const;

  TaskId id = 0;
  PackedSpec spec;
  std::uint64_t owner = 0;
  std::int64_t submit_time = 0;
  std::int32_t priority = 0;
  bool durable = true;

  v1::TaskState state = v1::TASK_STATE_UNSPECIFIED;
  bool on_caller : 1 = false;
  bool has_row : 1 = false;    // The store has it.
  bool withdrawn : 1 = false;  // It could not be stored, and its submitter was told so.
  bool recovered : 1 = false;  // An earlier server accepted it.
  bool published : 1 = false;  // Its end has been announced.
  exec::StopCause stop_cause = keeper::STOP_CAUSE_NONE;  // Of the running attempt.
  exec::Interruption* interruption = nullptr;            // While a worker holds the attempt.
  Pool* pool = nullptr;                                  // Until it ends.
  Ticket ticket = 0;  // The commit after which its state may be reported.
  Clock::time_point queued_at;
  std::unique_ptr<Ties> maybe_ties;

 private:
  std::unique_ptr<stored::Progress> progress_;
};

using TaskPtr = std::shared_ptr<Task>;

// A task at one moment, which can be read without the lock. Making one needs the lock.
class Snapshot {
 public:
  Snapshot() = default;
  explicit Snapshot(TaskPtr task);

  explicit operator bool() const { return task_ != nullptr; }
  TaskId id() const { return task_->id; }
  const PackedSpec& spec() const { return task_->spec; }
  std::uint64_t owner() const { return task_->owner; }
  std::int64_t submit_time() const { return task_->submit_time; }
  v1::TaskState state() const { return state_; }
  const stored::Progress& progress() const;

 private:
  TaskPtr task_;
  v1::TaskState state_ = v1::TASK_STATE_UNSPECIFIED;
  std::shared_ptr<const stored::Progress> unfinished_progress_;
};

}  // namespace poold::task
