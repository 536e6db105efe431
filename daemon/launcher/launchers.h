#pragma once

#include <condition_variable>
#include <thread>

#include "launcher/launcher.h"

namespace poold::launcher {

// Runs the server's launchers on one thread, `launchers`, which it makes when there first is one.
// Thread-safe.
class Launchers {
 public:
  // Takes up the allocations in the store. Call it before any node can join, as that must not be
  // given a task that it has no time for. Throws std::runtime_error.
  explicit Launchers(Host host);

  // Call it once the server is serving, and after each reload.
  void apply_settings();
  std::vector<std::string> warnings() const;

 private:
  // These are for the thread.
  void run(const std::stop_token& stop);
  void configure();
  void list_jobs_if_due();
  void run_round();

  const Host host_;
  std::map<std::string, Launcher> launchers_;
  Time listed_at_;
  std::string listing_failure_;

  mutable Mutex mutex_;
  bool has_new_settings_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::string> warnings_ ABSL_GUARDED_BY(mutex_);
  std::condition_variable_any stopped_;
  std::jthread thread_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace poold::launcher
