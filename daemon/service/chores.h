#pragma once

#include <atomic>
#include <deque>
#include <exception>
#include <functional>
#include <memory>

#include "common/mutex.h"

namespace poold::service {

class Driver;

// How a chore went. Whoever lets go of it gives the chore up.
struct ChoreResult {
  std::atomic<bool> is_done{false};
  std::exception_ptr failure;  // For any thread once it is done.
};

using ChorePtr = std::shared_ptr<const ChoreResult>;

// Work that calls need done by the store's thread, which takes it a step at a time between commits.
class Chores {
 public:
  // Takes a few milliseconds, and returns whether there is more to do. It is also destroyed on the
  // store's thread, and may outlive whoever made it.
  using Step = std::function<bool()>;

  explicit Chores(Driver& driver) : driver_(driver) {}

  // For any thread. `wake` is called when it is done.
  ChorePtr add(Step step, std::function<void()> wake);
  // For the store's thread. False if there was nothing to do.
  bool take_step();

 private:
  struct Chore {
    Step step;
    std::function<void()> wake;
    std::weak_ptr<ChoreResult> result;
  };

  Driver& driver_;
  Mutex mutex_;
  std::deque<Chore> chores_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace poold::service
