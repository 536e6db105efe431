#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <string_view>

namespace poold::output {

// Where the segments of one attempt's log are kept. For one thread at a time. The functions block,
// and throw std::runtime_error, after which they may be called again.
class Segments {
 public:
  // How far a copy has come.
  struct Extent {
    std::uint64_t end = 0;   // The offset after its last segment.
    std::uint64_t kept = 0;  // Bytes of output.
    std::uint64_t segments = 0;
  };

  virtual ~Segments() = default;

  // The offset of each segment's first byte.
  virtual std::set<std::uint64_t> starts() const = 0;
  // Empty if the segment is gone.
  virtual std::string frames(std::uint64_t start) const = 0;

  // To copy a log here, call these in order. `source` tells it from any other log that may be here.
  // The first takes up an unfinished copy of the same log, and removes all else.
  virtual Extent resume(const std::string& source) = 0;
  virtual void add(std::uint64_t start, std::string_view frames) = 0;
  // Makes the copy survive a power cut, and returns the bytes that it takes.
  virtual std::uint64_t finish() = 0;
};

// As files, which Writer makes too.
std::shared_ptr<Segments> segments_in(std::filesystem::path folder);

// Keeps the logs of ended attempts where every server of a fleet finds them. Thread-safe.
class Archive {
 public:
  virtual ~Archive() = default;

  // It does not block.
  virtual std::shared_ptr<Segments> segments_of(std::uint64_t task, std::uint32_t attempt) = 0;
};

// Copies a log that is no longer written, a segment at a time. Blocks and throws as Segments do.
void copy_log(const Segments& from, Segments& to, const std::string& source);

}  // namespace poold::output
