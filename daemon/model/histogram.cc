#include "model/histogram.h"

#include <algorithm>
#include <numeric>

namespace poold::model {
namespace {

// The R20 preferred numbers, decade after decade, in nanoseconds.
constexpr auto kUpperBounds = [] {
  constexpr std::array kDecade{100, 112, 125, 140, 160, 180, 200, 224, 250, 280,
                               315, 355, 400, 450, 500, 560, 630, 710, 800, 900};
  std::array<std::int64_t, Histogram::kBuckets> bounds{};
  for (std::size_t i = 0; i < bounds.size(); ++i) {
    bounds[i] =
        i < kDecade.size() ? std::int64_t{10} * kDecade[i] : 10 * bounds[i - kDecade.size()];
  }
  return bounds;
}();

std::size_t bucket_of(Duration duration) {
  return std::lower_bound(kUpperBounds.begin(), kUpperBounds.end(), duration.count()) -
         kUpperBounds.begin();
}

}  // namespace

void Histogram::add(Duration duration) {
  ++counts_[bucket_of(duration)];
  ++count_;
  seconds_ += std::chrono::duration<double>(duration).count();
}

Duration Histogram::percentile(double fraction) const {
  if (count_ == 0) return {};
  std::uint64_t seen = 0;
  for (std::size_t i = 0; i < kBuckets; ++i) {
    seen += counts_[i];
    if (static_cast<double>(seen) < fraction * static_cast<double>(count_)) continue;
    return Duration(std::midpoint(kUpperBounds[i > 0 ? i - 1 : 0], kUpperBounds[i]));
  }
  return Duration(kUpperBounds.back());
}

std::uint64_t Histogram::count_up_to(Duration bound) const {
  return std::accumulate(counts_.begin(), counts_.begin() + bucket_of(bound) + 1, std::uint64_t{0});
}

}  // namespace poold::model
