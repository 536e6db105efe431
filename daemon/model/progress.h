#pragma once

#include <absl/container/inlined_vector.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/spec.h"

// What has happened to a task. store/records.proto is its stored form, and says more of each field.
namespace poold::model {

using TaskId = std::uint64_t;
using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;
// Nanoseconds since the epoch. For records only: deadlines are a Time.
using WallTime = std::int64_t;

// How an attempt went, as its node saw it.
struct Outcome {
  v1::TaskState state = v1::TASK_STATE_RUNNING;
  v1::StartFailure start_failure = v1::START_FAILURE_UNSPECIFIED;
  std::optional<std::int32_t> exit_code;
  std::optional<std::int32_t> signal;
  bool leftovers_killed = false;
  std::string reason;
  Duration run_time{};
  Duration cpu_time{};
  std::uint64_t peak_memory = 0;
  std::uint64_t output_size = 0;
  std::uint64_t output_file_bytes = 0;
  std::string small_log;

  static Outcome success() { return {.state = v1::TASK_STATE_SUCCEEDED}; }
  static Outcome failure(std::string_view reason);

  bool operator==(const Outcome&) const = default;
};

using WorkerName = std::shared_ptr<const std::string>;

// What an attempt holds of one resource. It has the same part of each of its devices.
struct Grant {
  static Grant from(const v1::Grant& message);
  void copy_to(v1::Grant& message) const;

  std::string resource;
  Amount amount = 0;
  std::vector<std::string> devices;

  bool operator==(const Grant&) const = default;
};

using Grants = std::vector<Grant>;

struct Attempt {
  WorkerName worker;
  bool on_caller = false;
  bool is_remote = false;
  bool is_under_lease = false;
  std::uint64_t keeper_id = 0;
  std::string node;
  Grants grants;
  WallTime start_time = 0;
  Duration queue_wait{};
  Outcome outcome;

  bool operator==(const Attempt&) const = default;
};

// What is kept beside the spec of a task that has been edited. Immutable.
struct Revision {
  std::string spec_before_edits;
  // Absent if the task was read from the store as it is now.
  std::optional<Spec> spec;
  std::uint64_t ticket = 0;  // Of the first commit that could store it.
};

struct Progress {
  // Throws std::invalid_argument if the bytes are damaged. Fills in all of `owner` but its id.
  static Progress decode(const std::string& bytes, Owner& owner);
  std::string encode(const Owner& owner) const;

  // What it counts against retention: in memory, and in output files.
  std::uint64_t bytes() const;
  std::uint64_t file_bytes() const;

  std::shared_ptr<const Revision> revision;         // Null unless it has been edited.
  std::shared_ptr<const v1::CallProgress> of_call;  // Only while an attempt runs, and never stored.
  std::string reason;
  std::string result;
  absl::InlinedVector<Attempt, 1> attempts;
  WallTime due_time = 0;
  WallTime end_time = 0;
  TaskId retry_of = 0;
  TaskId cancelled_by = 0;
  TaskId queued_behind = 0;
  std::uint64_t reserved_by = 0;
  bool cancel_requested = false;
  bool is_held = false;  // Or was when it ended.

  bool operator==(const Progress&) const = default;
};

}  // namespace poold::model
