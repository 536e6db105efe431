#pragma once

#include "service/rights.h"
#include "service/tasks.h"

namespace poold::service {

// Changing, holding and releasing tasks. Thread-safe. Functions that can refuse throw a Refusal.
class Edits {
 public:
  Edits(Driver& driver, Tasks& tasks) : driver_(driver), tasks_(tasks) {}

  // Refuses an edit that is not valid, or whose pool is not one for this caller.
  void check(const Caller& caller, const v1::TaskEdit& edit);
  // Returns the sweep that makes the edit, which calls `wake` when it is done. May block on the
  // disk.
  SweepPtr begin(const Caller& caller, const v1::EditTasksRequest& request, TokensByOwner tokens,
                 std::function<void()> wake);
  // Once that is done.
  static v1::EditTasksResponse response_of(engine::Sweep& sweep);

 private:
  Driver& driver_;
  Tasks& tasks_;
};

}  // namespace poold::service
