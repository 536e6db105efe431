#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "output/frames.h"
#include "output/segments.h"

// Reads logs, also while they are being written. These functions block, and throw
// std::runtime_error if the disk or the archive fails. Segments that are gone count as output that
// was not kept.
namespace poold::output {

// One attempt's log at some moment.
struct Log {
  std::filesystem::path folder;
  std::uint64_t size = 0;
  std::string small_log;                     // If empty, the log is in the folder.
  std::shared_ptr<const Segments> archived;  // If set, in place of the folder.
};

struct Chunk {
  Stream stream;
  std::string data;
};

struct Excerpt {
  std::uint64_t missing = 0;  // Bytes before the chunks that were not kept.
  std::vector<Chunk> chunks;
  std::uint64_t next_offset = 0;
};

// Up to one segment. Makes progress whenever `offset` is below the log's size.
Excerpt read(const Log& log, std::uint64_t offset);

// Where the last `lines` lines start.
std::uint64_t offset_of_tail(const Log& log, std::uint32_t lines);

// The size of a log whose writer did not live to report it.
std::uint64_t measure(const std::filesystem::path& folder);

std::uint64_t bytes_on_disk(const std::filesystem::path& folder);

}  // namespace poold::output
