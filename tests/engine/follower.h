#pragma once

#include <map>
#include <string>

#include "engine/state.h"

namespace poold::testing {

// Watches the feed of changes, and throws std::logic_error if that leaves one out.
class Follower {
 public:
  void check(engine::State& state);

 private:
  const engine::ChangeWatcherPtr watcher_ = std::make_shared<engine::ChangeWatcher>();
  // As they looked at the last check.
  std::map<model::TaskId, std::string> tasks_;
  std::string pools_;
  std::string nodes_;
};

}  // namespace poold::testing
