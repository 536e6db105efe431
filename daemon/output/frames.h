#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

// An attempt's output is one log of both streams, in order of arrival. An offset counts bytes of
// output. The log is made of frames: a stream byte, a 3-byte big-endian length, and the data.
//
// A small log is kept whole in the task's record. A larger one is a folder of segment files, each
// named after the offset of its first byte; what was dropped is simply absent. This is a stored
// format.
namespace poold::output {

enum class Stream : std::uint8_t { kStdout = 1, kStderr = 2 };

inline constexpr std::size_t kFrameHeaderSize = 4;
// A log stops being small before its last frame's data would take it past this size.
inline constexpr std::size_t kSmallLogSize = 16 << 10;
inline constexpr std::size_t kLargestSmallLog = kSmallLogSize + kFrameHeaderSize;
// In bytes of output.
inline constexpr std::uint64_t kLargestSegment = 512 << 10;

inline void append_frame(std::string& frames, Stream stream, std::string_view data) {
  frames += static_cast<char>(stream);
  for (const int shift : {16, 8, 0}) frames += static_cast<char>(data.size() >> shift);
  frames += data;
}

inline bool is_stream(char byte) {
  return byte == static_cast<char>(Stream::kStdout) || byte == static_cast<char>(Stream::kStderr);
}

inline std::size_t size_in_header(std::string_view frame) {
  std::size_t size = 0;
  for (const char byte : frame.substr(1, 3)) size = size << 8 | static_cast<std::uint8_t>(byte);
  return size;
}

// A frame cut short, as by a power cut, gives the data that it has. Garbage ends the walk.
template <class Visit>
void for_each_frame(std::string_view frames, Visit visit) {
  while (frames.size() > kFrameHeaderSize && is_stream(frames[0])) {
    const std::string_view data = frames.substr(kFrameHeaderSize, size_in_header(frames));
    visit(static_cast<Stream>(frames[0]), data);
    frames.remove_prefix(kFrameHeaderSize + data.size());
  }
}

// The bytes of output in these frames. Nothing unless all are whole, and none is empty.
inline std::optional<std::uint64_t> size_of_frames(std::string_view frames) {
  std::uint64_t total = 0;
  while (frames.size() > kFrameHeaderSize && is_stream(frames[0])) {
    const std::size_t size = size_in_header(frames);
    if (size == 0 || size > frames.size() - kFrameHeaderSize) break;
    total += size;
    frames.remove_prefix(kFrameHeaderSize + size);
  }
  return frames.empty() ? std::optional(total) : std::nullopt;
}

inline std::filesystem::path root_in(const std::filesystem::path& state_dir) {
  return state_dir / "output";
}

inline std::filesystem::path folder_of(const std::filesystem::path& state_dir, std::uint64_t task,
                                       std::uint64_t attempt) {
  return root_in(state_dir) / (std::to_string(task) + "." + std::to_string(attempt));
}

}  // namespace poold::output
