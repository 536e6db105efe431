#pragma once

#include <absl/container/flat_hash_map.h>

#include <bitset>

#include "engine/task.h"
#include "service/index_terms.h"

namespace poold::service {

// Tasks that are alike in all that they are grouped by, so that only one of them has to be read.
struct Bucket {
  std::uint64_t count = 0;
  model::WallTime first_time = INT64_MAX;
  model::WallTime last_time = INT64_MIN;
  model::TaskId latest_id = 0;
  engine::Snapshot latest;  // Empty until it has been read.
};

// Sorts tasks into buckets, by their state and some other fields. Not thread-safe.
class Buckets {
 public:
  // The sum of a task's terms in those fields.
  using Signature = std::uint64_t;

  // For valid keys.
  explicit Buckets(const std::vector<v1::GroupKey>& keys);

  bool groups_by(Field field) const { return fields_[static_cast<int>(field)]; }
  Signature signature_of(const model::TaskFacts& task) const;
  // The reference lasts until the next call.
  Bucket& add(Signature signature, model::TaskId id, model::WallTime time);
  // The one with the latest task comes first.
  std::vector<Bucket> take();

 private:
  std::bitset<kFields> fields_;
  absl::flat_hash_map<Signature, Bucket> buckets_;
};

}  // namespace poold::service
