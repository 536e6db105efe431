#pragma once

#include <memory>
#include <string>
#include <variant>

#include "config/settings.h"
#include "model/progress.h"

// What the engine and a node say to each other. Each side hears the other's messages in order.
namespace poold::model {

// Where there are several, the highest counts. The numbers are the keeper's, and plugins see them.
enum class StopCause : std::uint8_t { kNone, kDaemonStop, kTimeout, kShutdownNow, kCancel };

// What a pool gives the tasks that run in it. Immutable: an attempt keeps the one it started with.
struct PoolProfile {
  std::string name;
  v1::PoolConfig config;
  std::string user;
  bool handlers_only = false;
  std::shared_ptr<const config::Settings> settings;

  // Zero means none.
  Duration timeout_for(const Spec& spec) const { return timeout_for(*spec.shared()); }
  Duration timeout_for(const Spec::Shared& spec) const;
  std::uint32_t retries_for(const Spec& spec) const;
  std::uint64_t output_limit_for(const Spec& spec) const;
};

using ProfilePtr = std::shared_ptr<const PoolProfile>;

struct AttemptId {
  TaskId task = 0;
  std::uint32_t number = 0;  // From 1.

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 mistakes the generated comparison with 0.
  auto operator<=>(const AttemptId&) const = default;
};

struct Assignment {
  AttemptId id;
  const Spec* spec = nullptr;  // Valid until the node has reported the end, or given it back.
  ProfilePtr pool;
  bool holds_slot = true;  // False under caller_runs.
  // The store says only that it may have begun, so Node::has_begun() must be able to tell.
  bool is_ahead_of_store = false;
  // Another attempt may follow if this one is given up, so a remote node runs it under its lease.
  bool may_be_retried = false;
  Grants grants;
  // Otherwise the task ends with this server, and its output need not be archived.
  bool is_durable = true;
};

// What never changes about a node while it is connected.
struct NodeFacts {
  std::uint64_t keeper_id = 0;
  bool is_root = false;
  bool limits_memory = false;  // It has a cgroup with the memory controller.
};

// For one pool. It bounds the commit that marks them, and the node's record of those begun.
inline constexpr std::size_t kMostReserved = 1024;

// The longest that a worker can put a retry off.
inline constexpr std::chrono::days kLongestRetryAfter{30};

// The failure of a roll on a node where the handler is a plugin.
inline constexpr const char* kPluginCannotRoll = "it is a plugin, which only a restart replaces";

// What a node may lack for a time: a call's handler, or the account of a command's local user.
std::string runner_of(const Spec::Shared& spec);

namespace order {

// For a command that the node holds already, only reports its end.
struct Start {
  Assignment assignment;
};
// To begin as soon as an attempt that holds one of the pool's slots ends, after those reserved
// before it.
struct Reserve {
  Assignment assignment;
};
// Takes back the pool's reservations. Answered by report::Recalled.
struct Recall {
  std::string pool;
};
struct Stop {
  AttemptId id;
  StopCause cause;
};
// A command's end is stored, so the node can forget it.
struct Release {
  AttemptId id;
};
// The pool is new or has changed. With new settings, its warm workers are replaced.
struct Configure {
  ProfilePtr pool;
};
// Warm up this many workers of each handler.
struct Prestart {
  std::string pool;
  std::size_t slots;
};
// The pool has this many slots now, and needs no more warm workers than that.
struct Shrink {
  std::string pool;
  std::size_t slots;
};
// Replace the handler's warm workers, in every pool. Answered by report::Rolled.
struct Roll {
  std::uint64_t id = 0;
  std::string handler;
};

}  // namespace order

namespace report {

struct Ended {
  TaskId task = 0;
  Time time;
  Outcome outcome;
  std::string result;  // For a call that has failed, the details that its worker gave.
  StopCause stopped_by = StopCause::kNone;  // Only if the stop reached the work while it ran.
  bool began_next = false;                  // The pool's first reservation now has its slot.
  bool is_permanent = false;                // A failure that is not to be retried.
  std::optional<Duration> retry_after;      // In place of the back-off.
};
// Of a call that runs. It replaces the one before.
struct Progressed {
  TaskId task = 0;
  std::shared_ptr<const v1::CallProgress> progress;
};
// The task never ran, and the pool's tasks with the same runner_of() cannot until Ready.
struct Declined {
  TaskId task;
};
struct Ready {
  std::string pool;
  std::string runner;
};
// No reservation that has not been reported as begun will begin.
struct Recalled {
  std::string pool;
};
// No worker from before the Roll is left, or else a new one could not start.
struct Rolled {
  std::uint64_t id = 0;
  std::string failure;  // UTF-8.
};

}  // namespace report

using Order = std::variant<order::Start, order::Reserve, order::Recall, order::Stop, order::Release,
                           order::Configure, order::Prestart, order::Shrink, order::Roll>;
using Report = std::variant<report::Ended, report::Declined, report::Ready, report::Recalled,
                            report::Progressed, report::Rolled>;

}  // namespace poold::model
