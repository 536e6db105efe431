#pragma once

#include "exec/executor.h"

namespace poold::exec {

// Returns its payload.
class EchoHandler final : public Executor {
 public:
  Report run(const Assignment& assignment) override;
  bool is_idempotent() const override { return true; }
};

// Holds its thread for the duration in its payload.
class SleepHandler final : public Executor {
 public:
  Report run(const Assignment& assignment) override;
};

// Returns false if it was cut short.
bool sleep_unless_stopped(Duration duration, const std::stop_token& stop);

}  // namespace poold::exec
