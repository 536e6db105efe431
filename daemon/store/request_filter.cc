#include "store/request_filter.h"

#include <algorithm>

namespace poold::store {

RequestFilter::Key RequestFilter::key(std::uint64_t owner, std::string_view request_id) {
  // Multiplying by 2^64 / phi spreads the owner over the high bits, which are the ones used.
  const std::uint64_t hash =
      (std::hash<std::string_view>()(request_id) ^ owner) * 0x9e3779b97f4a7c15;
  return {static_cast<std::uint16_t>((hash >> 48) % kBuckets),
          static_cast<std::uint16_t>(hash >> 32)};
}

void RequestFilter::add(Key key) {
  const std::lock_guard lock(mutex_);
  auto& bucket = buckets_[key.bucket];
  // Doubling would leave up to half of the memory unused.
  if (bucket.size() == bucket.capacity()) bucket.reserve(bucket.size() + bucket.size() / 4 + 8);
  bucket.push_back(key.fingerprint);
}

void RequestFilter::remove(Key key) {
  const std::lock_guard lock(mutex_);
  auto& bucket = buckets_[key.bucket];
  const auto found = std::find(bucket.begin(), bucket.end(), key.fingerprint);
  if (found == bucket.end()) return;
  *found = bucket.back();
  bucket.pop_back();
  if (bucket.size() < bucket.capacity() / 4) bucket.shrink_to_fit();
}

bool RequestFilter::may_contain(Key key) const {
  const std::lock_guard lock(mutex_);
  const auto& bucket = buckets_[key.bucket];
  return std::find(bucket.begin(), bucket.end(), key.fingerprint) != bucket.end();
}

}  // namespace poold::store
