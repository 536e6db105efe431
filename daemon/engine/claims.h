#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <string>

#include "engine/task.h"

namespace poold::engine {

// Something that at most one task may be made for: a request id, or the renewal of a task.
struct Claim {
  std::string key;
  TaskPtr task;  // Null until one is made.
  std::uint32_t holders = 0;
};

std::string request_key(std::uint64_t owner, std::string_view request_id);
std::string renewal_key(TaskId original);

// The keys that the store cannot answer for. A submission holds its claim from before it asks the
// store, and a task until the store has it. So of two racing submissions, the later finds the
// earlier in one place or the other.
class Claims {
 public:
  Claim& acquire(std::string key);
  // Does nothing for null.
  void release(Claim* claim);
  // Zero if there is none.
  TaskId task_for(std::string_view key) const;
  bool empty() const { return claims_.empty(); }

 private:
  absl::flat_hash_map<std::string_view, std::unique_ptr<Claim>> claims_;
};

}  // namespace poold::engine
