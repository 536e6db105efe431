#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>

#include "pool_config.h"

// Core, queue, max, reject: the one statement of the rule, for ThreadPool and for the daemon's
// scheduler.
namespace poold {

// The pool's answer to a job, before any policy.
enum class Admission { kAccepted, kSaturated, kShutDown, kNoThread };

namespace detail {

// While there are fewer workers than this, a job gets a new one instead of waiting in the queue.
inline std::size_t eager_workers(const PoolConfig& config) {
  // With a core of zero, the first worker is still needed at once.
  return config.growth == Growth::kThreadsFirst ? config.max
                                                : std::max<std::size_t>(config.core, 1);
}

// Up to this many workers, keep-alive does not apply.
inline std::size_t lasting_workers(const PoolConfig& config) {
  return config.allow_core_timeout ? 0 : config.core;
}

// Places one job in a running pool. Each action tries one place, and says whether it took the job:
// `hand_off` an idle worker, `start_worker` a new worker, and `enqueue` the queue.
Admission admit(const PoolConfig& config, std::size_t workers, bool paused,
                std::predicate auto hand_off, std::predicate auto start_worker,
                std::predicate auto enqueue) {
  const bool may_grow = !paused && workers < config.max;
  const bool grows_first = may_grow && workers < eager_workers(config);
  if (grows_first) {
    const bool is_below_core = workers < std::max<std::size_t>(config.core, 1);
    if ((!is_below_core && hand_off()) || start_worker()) return Admission::kAccepted;
    if (workers == 0) return Admission::kNoThread;
  }
  if (enqueue()) return Admission::kAccepted;
  if (!may_grow) return Admission::kSaturated;
  return !grows_first && start_worker() ? Admission::kAccepted : Admission::kNoThread;
}

}  // namespace detail
}  // namespace poold
