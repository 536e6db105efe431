#pragma once

#include <cstdint>
#include <mutex>
#include <string_view>
#include <vector>

namespace poold::store {

// The stored request ids, as a multiset of 30-bit hashes: two or three bytes for each, and one
// false positive in a thousand for each million. Unlike a Bloom filter it can forget, so it does
// not wear out. Thread-safe.
class RequestFilter {
 public:
  struct Key {
    std::uint16_t bucket;
    std::uint16_t fingerprint;
  };
  static Key key(std::uint64_t owner, std::string_view request_id);

  void add(Key key);
  // Undoes one add().
  void remove(Key key);
  bool may_contain(Key key) const;

 private:
  static constexpr std::size_t kBuckets = 1 << 14;

  mutable std::mutex mutex_;
  std::vector<std::vector<std::uint16_t>> buckets_{kBuckets};  // Guarded by mutex_.
};

}  // namespace poold::store
