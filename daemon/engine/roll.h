#pragma once

#include <map>
#include <string>

#include "engine/mailbox.h"

namespace poold::engine {

// The replacement of one handler's warm workers on every node. It is woken when it is done. Part of
// the engine's state until then, and afterwards for any thread.
struct Roll : Waiter {
  std::map<std::string, std::string> failures;  // By node. Empty where the new code serves.
  std::size_t nodes_awaited = 0;
  std::atomic<bool> is_done{false};
};

using RollPtr = std::shared_ptr<Roll>;

}  // namespace poold::engine
