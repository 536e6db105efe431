#pragma once

#include <absl/synchronization/mutex.h>

namespace poold {

// Debian builds Abseil with its deadlock detector on, which puts a global lock and a graph search
// inside each of gRPC's own locks.
inline void turn_off_deadlock_detection() {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
}

}  // namespace poold
