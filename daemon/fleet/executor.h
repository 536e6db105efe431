#pragma once

#include <functional>

#include "common/units.h"

namespace poold::fleet {

// The threads that this folder's classes are given. Each lives on the loop's thread, and none may
// block it.
class Executor {
 public:
  using Action = std::function<void()>;

  virtual ~Executor() = default;

  // Thread-safe. Runs the action on the loop's thread.
  virtual void post(Action action) = 0;
  // The rest are for the loop's thread, and cannot be cancelled.
  virtual void after(Duration delay, Action action) = 0;
  // Runs `work` on a thread that may block, and then `done` on the loop's. Neither may throw.
  virtual void offload(Action work, Action done) = 0;
};

}  // namespace poold::fleet
