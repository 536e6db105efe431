#include "output/copy.h"

#include "output/frames.h"

namespace poold::output {
namespace {

// A Writer's segments are of the largest size, or else there are up to about half this many.
constexpr std::uint64_t kSpareSegments = 64;

}  // namespace

bool Copy::append(std::uint64_t start, std::string_view frames) {
  const std::uint64_t size = size_of_frames(frames).value();
  const Segments::Extent next{start + size, extent_.kept + size, extent_.segments + 1};
  if (next.kept > limit_ || next.segments > limit_ / kLargestSegment + kSpareSegments) return false;
  target_->add(start, frames);
  extent_ = next;
  return true;
}

}  // namespace poold::output
