#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace poold::output {

// Writes a copy of another machine's log, a segment at a time, and keeps it within what a Writer
// with this limit could have kept. Not thread-safe. The functions block on the disk, and throw
// std::system_error, after which they may be called again.
class Copy {
 public:
  // `source` tells the log from any other that the folder may hold part of.
  Copy(std::filesystem::path folder, std::uint64_t limit, std::string source)
      : folder_(std::move(folder)), limit_(limit), source_(std::move(source)) {}

  // Takes up the unbroken start of an unfinished copy of the same log, and removes all else.
  void resume();
  // The frames must be whole, and start at end() or later. False if they are past the limit.
  bool append(std::uint64_t start, std::string_view frames);
  // Makes it survive a power cut, and returns what its files take.
  std::uint64_t finish() const;

  std::uint64_t end() const { return end_; }

 private:
  const std::filesystem::path folder_;
  const std::uint64_t limit_;
  const std::string source_;
  std::uint64_t end_ = 0;
  std::uint64_t kept_ = 0;
  std::uint64_t segments_ = 0;
};

}  // namespace poold::output
