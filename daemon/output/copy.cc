#include "output/copy.h"

#include <atomic>
#include <set>

#include "output/reader.h"
#include "output/writer.h"

namespace poold::output {
namespace {

// A Writer's segments are of the largest size, or else there are up to about half this many.
constexpr std::uint64_t kSpareSegments = 64;
// There while the copy is unfinished. Readers take only numbers for segments.
constexpr const char* kSourceFile = "source";

}  // namespace

void Copy::resume() {
  const std::filesystem::path marker = folder_ / kSourceFile;
  std::set<std::filesystem::path> taken_up;
  for (const bool is_same_log = try_read_file(marker) == source_; is_same_log;) {
    const std::filesystem::path segment = folder_ / std::to_string(end_);
    const std::uint64_t size = size_of_frames(try_read_file(segment).value_or("")).value_or(0);
    if (size == 0) break;
    taken_up.insert(segment);
    kept_ = end_ += size;
    ++segments_;
  }
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder_, ignored)) {
    if (!taken_up.contains(entry.path())) std::filesystem::remove(entry.path(), ignored);
  }
  make_private_folders(folder_);
  write_file(marker, source_);
}

bool Copy::append(std::uint64_t start, std::string_view frames) {
  const std::uint64_t size = size_of_frames(frames).value();
  if (kept_ + size > limit_ || segments_ >= limit_ / kLargestSegment + kSpareSegments) return false;
  // An earlier copy may still be writing its last segment, which this one must not find half done.
  static std::atomic<std::uint64_t> drafts{0};
  const std::filesystem::path draft = folder_ / ("draft-" + std::to_string(++drafts));
  try {
    write_file(draft, frames);
    std::filesystem::rename(draft, folder_ / std::to_string(start));
  } catch (const std::system_error&) {
    unlink(draft.c_str());
    throw;
  }
  end_ = start + size;
  kept_ += size;
  ++segments_;
  return true;
}

std::uint64_t Copy::finish() const {
  unlink((folder_ / kSourceFile).c_str());
  Writer::sync(folder_, 0);
  return bytes_on_disk(folder_);
}

}  // namespace poold::output
