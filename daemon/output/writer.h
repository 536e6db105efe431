#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <string>

#include "common/posix.h"
#include "output/frames.h"

namespace poold::output {

// Writes one attempt's log, keeping at most `limit` bytes: the start and the end. Not thread-safe.
class Writer {
 public:
  Writer(std::filesystem::path folder, std::uint64_t limit);

  // Throws std::system_error if the log is too large for memory, and cannot be written.
  void append(Stream stream, std::string_view data);

  // Whether appending this many bytes would leave the disk alone.
  bool stays_in_memory(std::size_t bytes) const { return !is_persistent_ && stays_small(bytes); }

  // From now on writes even a small log to disk, so that it outlives this process. That is only a
  // precaution, so a full disk does not fail it.
  void persist();

  // Leaves files behind only if the log is not small.
  void finish();

  // Makes what has been written to `folder` from `offset` on survive a power cut, as far as the
  // disk allows. It may run beside the folder's writer, and does not throw.
  static void sync(const std::filesystem::path& folder, std::uint64_t offset);

  std::uint64_t size() const { return size_; }
  // The whole log while it is small, and empty after that.
  const std::string& small_log() const { return small_log_; }

 private:
  struct Segment {
    std::uint64_t offset;
    std::uint64_t size;
  };

  bool stays_small(std::size_t bytes) const {
    return small_ && size_ + bytes <= limit_ && small_log_.size() + bytes <= kSmallLogSize;
  }
  void append_to_small_log(Stream stream, std::string_view data);
  void copy_small_log();
  void write_to_segments(Stream stream, std::string_view data);
  void start_segment();
  void drop_oldest_segment();

  const std::filesystem::path folder_;
  const std::uint64_t limit_;
  const std::uint64_t segment_size_;
  const std::uint64_t head_size_;  // Whole segments, which are never dropped.

  std::uint64_t size_ = 0;
  std::string small_log_;
  bool small_ = true;
  bool is_persistent_ = false;
  bool has_whole_copy_ = false;  // Of the small log, in the files.

  Fd segment_;
  std::uint64_t written_ = 0;  // The offset that the files have reached.
  std::uint64_t kept_ = 0;
  std::deque<Segment> tail_;
};

}  // namespace poold::output
