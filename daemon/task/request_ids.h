#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <mutex>
#include <string>

#include "task/task.h"

namespace poold::task {

// Shared by all who are using one request id at the moment.
struct Claim {
  TaskPtr task;  // Guarded by the engine's lock.
};

// The request ids that the store cannot answer for. A submission claims its id before it asks the
// store, and a task keeps the claim until the store has it, so of two racing submissions the later
// finds the earlier in one place or the other. Thread-safe.
class RequestIds {
 public:
  std::shared_ptr<Claim> claim(std::uint64_t owner, const std::string& request_id);

 private:
  std::mutex mutex_;
  absl::flat_hash_map<std::pair<std::uint64_t, std::string>, std::weak_ptr<Claim>> claims_;
};

}  // namespace poold::task
