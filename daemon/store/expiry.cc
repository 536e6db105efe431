#include "store/expiry.h"

#include "store/records.pb.h"

namespace poold::store {
namespace {

// This takes a few milliseconds, for which commits wait.
constexpr std::uint64_t kBytesPerErase = 4 << 20;

}  // namespace

Expiry::Expiry(const Summary& summary, const Bounds& bounds, std::function<bool(TaskId)> is_in_use,
               std::size_t most_tasks)
    : bounds_(bounds),
      is_in_use_(std::move(is_in_use)),
      most_tasks_(most_tasks),
      tasks_left_(summary.ended_tasks()),
      bytes_left_(summary.ended_bytes()) {}

bool Expiry::consider(TaskId id, std::int64_t end_time, std::uint64_t bytes) {
  if (end_time >= bounds_.ended_since && tasks_left_ <= bounds_.tasks &&
      bytes_left_ <= bounds_.bytes) {
    return false;
  }
  if (!is_in_use_(id)) {
    chosen_.push_back(id);
    chosen_bytes_ += bytes;
  }
  --tasks_left_;
  bytes_left_ -= bytes;
  return chosen_.size() < most_tasks_ && chosen_bytes_ < kBytesPerErase;
}

int attempts_with_files(std::string_view progress) {
  stored::Progress parsed;
  parsed.ParseFromArray(progress.data(), static_cast<int>(progress.size()));
  const bool has_files = std::ranges::any_of(
      parsed.attempts(), [](const auto& attempt) { return attempt.output_file_bytes() > 0; });
  return has_files ? parsed.attempts_size() : 0;
}

}  // namespace poold::store
