#pragma once

#include <functional>
#include <memory>

#include "common/cleanup.h"
#include "common/units.h"

namespace poold::rpc {

// A thread that runs actions later, on the steady clock. Thread-safe.
class Timers {
 public:
  Timers();
  ~Timers();

  // Dropping the result cancels the action, unless it is already due: it must check for itself.
  Cleanup after(Duration delay, std::function<void()> action);

 private:
  struct Loop;
  const std::unique_ptr<Loop> loop_;
};

}  // namespace poold::rpc
