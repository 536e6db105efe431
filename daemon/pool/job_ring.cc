#include "pool/job_ring.h"

#include <algorithm>
#include <bit>

namespace poold::detail {

void JobRing::open(std::size_t cell_count, std::vector<Job> jobs) {
  cells_ = std::vector<Cell>(cell_count);
  cell_count_.store(cell_count, std::memory_order_relaxed);
  lap_shift_ = std::countr_zero(cell_count);
  origin_ = (tail_.load() & ~kClosed) + 1;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    cells_[i].job = std::move(jobs[i]);
    cells_[i].turn.store(kFilled, std::memory_order_relaxed);
  }
  tail_.store(origin_ + jobs.size());
  head_.store(origin_);
}

std::vector<Job> JobRing::close() {
  const std::uint64_t tail = tail_.fetch_or(kClosed);
  const std::uint64_t head = head_.fetch_or(kClosed);

  // The last lap covers every cell that a claim made before the close may still be using.
  const std::uint64_t lap = std::min<std::uint64_t>(tail - origin_, cells_.size());
  std::vector<Job> jobs;
  jobs.reserve(tail - head);
  for (std::uint64_t position = tail - lap; position < tail; ++position) {
    if (position < head) {
      await_turn(position, kEmptied);
    } else {
      jobs.push_back(std::move(await_turn(position, kFilled).job));
    }
  }
  cells_ = std::vector<Cell>();
  cell_count_.store(0, std::memory_order_relaxed);
  return jobs;
}

}  // namespace poold::detail
