#pragma once

#include "common/cleanup.h"
#include "engine/feed.h"
#include "poold/v1/activity_service.pb.h"

namespace poold::service {

class Driver;

// One call's place in the feed of changes, from now on. Never blocks.
class ChangeWatch {
 public:
  // `wake` is called at the first change after a take() that found none.
  ChangeWatch(Driver& driver, std::function<void()> wake);

  // False if there were none since the last time. Leaves the pools and resources to the caller.
  bool take(const model::Caller& caller, v1::WatchChangesResponse& response);

 private:
  Driver& driver_;
  const engine::ChangeWatcherPtr watcher_ = std::make_shared<engine::ChangeWatcher>();
  Cleanup removal_;
};

// What happens in the pools, and what has. Thread-safe, and never blocks.
class Activity {
 public:
  explicit Activity(Driver& driver) : driver_(driver) {}

  ChangeWatch watch(std::function<void()> wake) { return {driver_, std::move(wake)}; }
  // The next commit stores what this returns. Throws a Refusal.
  v1::GetActivityResponse counts(const model::Caller& caller,
                                 const v1::GetActivityRequest& request);

 private:
  Driver& driver_;
};

}  // namespace poold::service
