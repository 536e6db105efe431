#include "service/buckets.h"

namespace poold::service {
namespace {

Field field_for(v1::GroupKey key) {
  switch (key) {
    case v1::GROUP_KEY_REASON: return Field::kReason;
    case v1::GROUP_KEY_OWNER: return Field::kOwner;
    case v1::GROUP_KEY_HANDLER: return Field::kHandler;
    case v1::GROUP_KEY_POOL: return Field::kPool;
    case v1::GROUP_KEY_NODE: return Field::kNode;
    case v1::GROUP_KEY_STATE: return Field::kState;
    default: return Field::kName;
  }
}

}  // namespace

Buckets::Buckets(const std::vector<v1::GroupKey>& keys) {
  fields_.set(static_cast<int>(Field::kState));
  for (const v1::GroupKey key : keys) fields_.set(static_cast<int>(field_for(key)));
}

Buckets::Signature Buckets::signature_of(const model::TaskFacts& task) const {
  Signature signature = 0;
  for (std::size_t field = 0; field < kFields; ++field) {
    if (fields_[field]) signature += term_of(task, static_cast<Field>(field));
  }
  return signature;
}

Bucket& Buckets::add(Signature signature, model::TaskId id, model::WallTime time) {
  Bucket& bucket = buckets_[signature];
  ++bucket.count;
  bucket.first_time = std::min(bucket.first_time, time);
  bucket.last_time = std::max(bucket.last_time, time);
  if (id > bucket.latest_id) {
    bucket.latest_id = id;
    bucket.latest = {};
  }
  return bucket;
}

std::vector<Bucket> Buckets::take() {
  std::vector<Bucket> buckets;
  buckets.reserve(buckets_.size());
  for (auto& [signature, bucket] : buckets_) buckets.push_back(std::move(bucket));
  buckets_.clear();
  std::ranges::sort(buckets, std::greater(), &Bucket::latest_id);
  return buckets;
}

}  // namespace poold::service
