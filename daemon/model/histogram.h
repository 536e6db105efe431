#pragma once

#include <array>
#include <cstdint>

#include "common/units.h"

namespace poold::model {

// Durations from a microsecond to a day, in buckets about an eighth apart. Not thread-safe.
class Histogram {
 public:
  void add(Duration duration);

  Duration percentile(double fraction) const;
  // Exact where `bound` is 1, 2, 2.5 or 5 times a power of ten.
  std::uint64_t count_up_to(Duration bound) const;
  std::uint64_t count() const { return count_; }
  double seconds() const { return seconds_; }

  static constexpr std::size_t kBuckets = 221;

 private:
  std::array<std::uint64_t, kBuckets + 1> counts_{};  // The last is for anything longer.
  std::uint64_t count_ = 0;
  double seconds_ = 0;
};

}  // namespace poold::model
