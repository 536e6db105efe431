#pragma once

#include <chrono>
#include <cstddef>
#include <limits>

namespace poold {

// What execute() does with a job that the pool cannot take.
enum class Policy {
  kAbort,          // Throw RejectedError.
  kCallerRuns,     // Run it on the submitting thread.
  kDiscard,        // Drop it.
  kDiscardOldest,  // Drop the oldest queued job of the lowest priority instead.
};

enum class Growth {
  kQueueFirst,    // Grow past `core` only when the queue is full, as the JDK does.
  kThreadsFirst,  // Use an idle worker, else grow to `max`, and only then queue.
};

// The settings of a pool that can change while it runs.
struct PoolConfig {
  static constexpr std::size_t kUnbounded = std::numeric_limits<std::size_t>::max();
  static constexpr std::size_t kMaxWorkers = 32768;

  std::size_t core = 1;
  std::size_t max = 1;
  std::size_t queue = kUnbounded;  // 0 is direct hand-off.
  std::chrono::nanoseconds keep_alive = std::chrono::seconds(60);
  Policy policy = Policy::kAbort;
  bool allow_core_timeout = false;
  Growth growth = Growth::kQueueFirst;

  // Throws std::invalid_argument, naming the settings at fault.
  void validate() const;

  bool operator==(const PoolConfig&) const = default;
};

}  // namespace poold
