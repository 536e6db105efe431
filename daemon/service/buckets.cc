#include "service/buckets.h"

#include <absl/hash/hash.h>

#include "common/text.h"

namespace poold::service {
namespace {

// as_message() leaves anything shorter as it is, so there is no need to copy that.
constexpr std::size_t kLongReason = 256;

TermHash term_from(Field field, const auto& value) {
  const std::uint64_t hash = absl::HashOf(field, value);
  return hash - hash % kFields + static_cast<int>(field);
}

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

TermHash term_for(Field field, std::string_view value) {
  // A group's value is cut short, and stands for every reason that begins so.
  if (field != Field::kReason || value.size() < kLongReason)
    return term_from(field, absl::string_view(value.data(), value.size()));
  return term_from(field, as_message(value));
}

TermHash term_for_label(const std::string& key, const std::string& value) {
  return term_from(Field::kLabel, std::tie(key, value));
}

TermHash term_for(v1::TaskState state) { return term_from(Field::kState, state); }

TermHash term_of(const model::TaskFacts& task, Field field) {
  const model::Spec& spec = *task.spec;
  switch (field) {
    case Field::kPool: return term_for(field, spec.pool());
    case Field::kState: return term_for(task.state);
    case Field::kOwner: return term_for(field, spec.owner().name);
    case Field::kHandler:
      return term_for(field, spec.is_call() ? std::string_view(spec.handler()) : "");
    case Field::kReason: return term_for(field, task.reason);
    case Field::kNode: return term_for(field, task.node);
    default: return term_for(field, spec.name());
  }
}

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
