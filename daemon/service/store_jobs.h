#pragma once

#include <atomic>
#include <deque>
#include <exception>
#include <functional>
#include <memory>

#include "common/mutex.h"

namespace poold::service {

class Driver;

// How a job went. Dropping the last pointer to it cancels the job.
struct StoreJobResult {
  std::atomic<bool> is_done{false};
  std::exception_ptr failure;  // For any thread once it is done.
};

using StoreJobPtr = std::shared_ptr<const StoreJobResult>;

// Work that calls need done by the store's thread, which takes it a step at a time between commits.
class StoreJobs {
 public:
  // Takes a few milliseconds, and returns whether there is more to do. It is also destroyed on the
  // store's thread, and may outlive whoever made it.
  using Step = std::function<bool()>;

  explicit StoreJobs(Driver& driver) : driver_(driver) {}

  // For any thread. `wake` is called when it is done.
  StoreJobPtr add(Step step, std::function<void()> wake);
  // For the store's thread. False if there was nothing to do.
  bool take_step();

 private:
  struct StoreJob {
    Step step;
    std::function<void()> wake;
    std::weak_ptr<StoreJobResult> result;
  };

  Driver& driver_;
  Mutex mutex_;
  std::deque<StoreJob> jobs_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace poold::service
