#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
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

inline void append_frame(std::string& frames, Stream stream, std::string_view data) {
  frames += static_cast<char>(stream);
  for (const int shift : {16, 8, 0}) frames += static_cast<char>(data.size() >> shift);
  frames += data;
}

// A frame cut short, as by a power cut, gives the data that it has. Garbage ends the walk.
template <class Visit>
void for_each_frame(std::string_view frames, Visit visit) {
  while (frames.size() > kFrameHeaderSize) {
    const auto stream = static_cast<Stream>(frames[0]);
    if (stream != Stream::kStdout && stream != Stream::kStderr) return;
    std::size_t size = 0;
    for (const char byte : frames.substr(1, 3)) size = size << 8 | static_cast<std::uint8_t>(byte);
    const std::string_view data = frames.substr(kFrameHeaderSize, size);
    visit(stream, data);
    frames.remove_prefix(kFrameHeaderSize + data.size());
  }
}

inline std::filesystem::path root_in(const std::filesystem::path& state_dir) {
  return state_dir / "output";
}

inline std::filesystem::path folder_of(const std::filesystem::path& state_dir, std::uint64_t task,
                                       std::uint64_t attempt) {
  return root_in(state_dir) / (std::to_string(task) + "." + std::to_string(attempt));
}

}  // namespace poold::output
