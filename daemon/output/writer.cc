#include "output/writer.h"

#include <fcntl.h>

namespace poold::output {

Writer::Writer(std::filesystem::path folder, std::uint64_t limit)
    : folder_(std::move(folder)),
      limit_(limit),
      segment_size_(std::clamp<std::uint64_t>(limit / 16, 1, kLargestSegment)),
      head_size_(limit / 2 / segment_size_ * segment_size_) {}

void Writer::append(Stream stream, std::string_view data) {
  if (data.empty()) return;
  if (stays_small(data.size())) return append_to_small_log(stream, data);
  if (small_) {
    is_persistent_ = true;
    if (!has_whole_copy_) copy_small_log();
    small_ = false;
    small_log_ = std::string();
  }
  size_ += data.size();
  write_to_segments(stream, data);
}

void Writer::append_to_small_log(Stream stream, std::string_view data) {
  size_ += data.size();
  append_frame(small_log_, stream, data);
  if (!is_persistent_) return;
  if (!has_whole_copy_) return persist();
  try {
    write_to_segments(stream, data);
  } catch (const std::system_error&) {
    has_whole_copy_ = false;
  }
}

void Writer::persist() try {
  is_persistent_ = true;
  if (small_ && !has_whole_copy_) copy_small_log();
} catch (const std::system_error&) {  // It is whole in memory, and the next output tries again.
}

void Writer::copy_small_log() {
  segment_ = Fd();
  written_ = kept_ = 0;
  tail_.clear();
  // Files may be left from an earlier try, or from a node that then declined the attempt.
  std::error_code ignored;
  for (const auto& stale : std::filesystem::directory_iterator(folder_, ignored)) {
    std::filesystem::remove(stale.path(), ignored);
  }
  for_each_frame(small_log_,
                 [this](Stream stream, std::string_view data) { write_to_segments(stream, data); });
  has_whole_copy_ = true;
}

void Writer::finish() {
  segment_ = Fd();
  std::error_code ignored;
  if (small_ && is_persistent_) std::filesystem::remove_all(folder_, ignored);
}

void Writer::sync(const std::filesystem::path& folder, std::uint64_t offset) {
  const auto sync_file = [](const std::filesystem::path& path) {
    if (const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC)); file) fdatasync(file.get());
  };
  std::error_code error;
  std::filesystem::directory_iterator segment(folder, error);
  if (error) return;
  for (; segment != std::filesystem::directory_iterator(); segment.increment(error)) {
    const std::uint64_t start = std::strtoull(segment->path().filename().c_str(), nullptr, 10);
    if (start + kLargestSegment > offset) sync_file(segment->path());
  }
  sync_file(folder);
  if (offset > 0) return;
  sync_file(folder.parent_path());
  sync_file(folder.parent_path().parent_path());
}

void Writer::write_to_segments(Stream stream, std::string_view data) {
  const std::uint64_t tail_size = limit_ - head_size_;
  std::string frame;
  while (!data.empty()) {
    if (written_ >= head_size_ && data.size() > tail_size) {
      // This much would be dropped before the call returns.
      while (!tail_.empty()) drop_oldest_segment();
      written_ += data.size() - tail_size;
      data.remove_prefix(data.size() - tail_size);
      segment_ = Fd();
      continue;
    }
    if (!segment_ || written_ % segment_size_ == 0) start_segment();
    const std::string_view part = data.substr(0, segment_size_ - written_ % segment_size_);
    frame.clear();
    append_frame(frame, stream, part);
    write_all(segment_.get(), frame, "cannot write the output");
    if (written_ >= head_size_) tail_.back().size += part.size();
    written_ += part.size();
    kept_ += part.size();
    data.remove_prefix(part.size());
    while (kept_ > limit_) drop_oldest_segment();
  }
}

void Writer::start_segment() {
  make_private_folders(folder_);
  segment_ = open_file(folder_ / std::to_string(written_), O_WRONLY | O_CREAT | O_TRUNC);
  if (written_ >= head_size_) tail_.push_back({written_, 0});
}

void Writer::drop_oldest_segment() {
  unlink((folder_ / std::to_string(tail_.front().offset)).c_str());
  kept_ -= tail_.front().size;
  tail_.pop_front();
}

}  // namespace poold::output
