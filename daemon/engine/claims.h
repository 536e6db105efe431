#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <optional>
#include <string_view>

#include "engine/task.h"

namespace poold::engine {

// Something that at most one task may be made for: a request id, or the renewal of a task.
struct ClaimKey {
  // Nothing if the task has neither.
  static std::optional<ClaimKey> of(const Task& task);
  static ClaimKey renewal_of(TaskId original) { return {original, {}}; }

  bool operator==(const ClaimKey&) const = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const ClaimKey& key) {
    return Hash::combine_contiguous(Hash::combine(std::move(hash), key.number),
                                    key.request_id.data(), key.request_id.size());
  }

  std::uint64_t number;         // The owner, or the original task.
  std::string_view request_id;  // Empty for a renewal.
};

struct Claim {
  TaskPtr first;  // The first to ask. The key points into it.
  TaskPtr task;   // Null until one is made.
  std::uint32_t holders = 0;
};

// The keys that the store cannot answer for. A submission holds its claim from before it asks the
// store, and a task until the store has it. So of two racing submissions, the later finds the
// earlier in one place or the other.
class Claims {
 public:
  // Null if the task needs none.
  Claim* acquire(const TaskPtr& task);
  // Does nothing for null.
  void release(Claim* claim);
  // Zero if there is none.
  TaskId task_for(const ClaimKey& key) const;
  bool empty() const { return claims_.empty(); }

 private:
  absl::flat_hash_map<ClaimKey, std::unique_ptr<Claim>> claims_;
};

}  // namespace poold::engine
