#pragma once

#include <atomic>
#include <memory>
#include <stdexcept>

#include "keeper/launch.h"

namespace poold::keeper {

class SpawnError : public std::runtime_error {
 public:
  SpawnError(Failure failure, const std::string& text)
      : std::runtime_error(text), failure_(failure) {}
  Failure failure() const { return failure_; }

 private:
  Failure failure_;
};

// Starts a process, without waiting for it to reach its program. For the keeper's thread. Keep it
// until the process has been reaped or is_running_its_program(), as the child runs on its memory.
class Spawning {
 public:
  // Throws SpawnError if there can be no process. The descriptors may be closed afterwards.
  explicit Spawning(Launch launch);
  Spawning(const Spawning&) = delete;
  Spawning& operator=(const Spawning&) = delete;
  ~Spawning();

  pid_t pid() const { return pid_; }
  bool shares_memory() const { return plan_.report == &report_; }
  // Known only if it shares the keeper's memory.
  bool is_running_its_program() const;
  // Once the process has been reaped: why its program never ran.
  std::optional<SpawnError> failure() const;

 private:
  long clone_with(bool may_share, bool into_cgroup);

  LaunchPlan plan_;
  LaunchReport report_;
  pid_t pid_ = 0;
  std::atomic<pid_t> memory_is_in_use_ = 1;  // Linux clears it at the child's exec or exit.
  alignas(16) std::array<char, 4096> stack_;
};

// Makes the keeper fit to spawn: gives every signal its default action, and blocks instead those
// that were ignored; and makes inherited descriptors close-on-exec. Call it before any thread.
void prepare_to_spawn();

// Linux counts the peak size of the keeper in each child's. This makes the keeper as small as it
// can be, and has its peak start again from there.
void forget_peak_memory();

}  // namespace poold::keeper
