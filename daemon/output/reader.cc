#include "output/reader.h"

#include <utility>

namespace poold::output {
namespace {

namespace fs = std::filesystem;

std::shared_ptr<const Segments> place_of(const Log& log) {
  return log.archived ? log.archived : segments_in(log.folder);
}

std::set<std::uint64_t> segments_of(const Log& log) {
  if (!log.small_log.empty()) return {0};
  std::set<std::uint64_t> starts = place_of(log)->starts();
  starts.erase(starts.lower_bound(log.size), starts.end());
  return starts;
}

std::string frames_of(const Log& log, std::uint64_t segment) {
  return log.small_log.empty() ? place_of(log)->frames(segment) : log.small_log;
}

// Both streams of one segment together.
std::string text_of(const Log& log, std::uint64_t segment) {
  std::string text;
  for_each_frame(frames_of(log, segment), [&](Stream, std::string_view data) { text += data; });
  text.resize(std::min<std::uint64_t>(text.size(), log.size - segment));
  return text;
}

std::vector<Chunk> chunks_of(const Log& log, std::uint64_t segment, std::uint64_t from) {
  std::vector<Chunk> chunks;
  std::uint64_t position = segment;
  for_each_frame(frames_of(log, segment), [&](Stream stream, std::string_view data) {
    const std::uint64_t start = std::exchange(position, position + data.size());
    const std::uint64_t begin = std::max(start, from);
    const std::uint64_t end = std::min(position, log.size);
    if (begin >= end) return;
    if (chunks.empty() || chunks.back().stream != stream) chunks.push_back({stream, {}});
    chunks.back().data += data.substr(begin - start, end - begin);
  });
  return chunks;
}

}  // namespace

Excerpt read(const Log& log, std::uint64_t offset) {
  if (offset >= log.size) return {.chunks = {}, .next_offset = offset};
  const std::set<std::uint64_t> segments = segments_of(log);
  auto segment = segments.upper_bound(offset);
  if (segment != segments.begin()) --segment;
  for (; segment != segments.end(); ++segment) {
    const std::uint64_t start = std::max(offset, *segment);
    Excerpt excerpt{start - offset, chunks_of(log, *segment, start), start};
    for (const Chunk& chunk : excerpt.chunks) excerpt.next_offset += chunk.data.size();
    if (!excerpt.chunks.empty()) return excerpt;
  }
  return {log.size - offset, {}, log.size};
}

std::uint64_t offset_of_tail(const Log& log, std::uint32_t lines) {
  if (lines == 0) return log.size;
  const std::set<std::uint64_t> segments = segments_of(log);
  for (auto segment = segments.rbegin(); segment != segments.rend(); ++segment) {
    const std::string text = text_of(log, *segment);
    for (std::size_t end = text.size(); end > 0; --end) {
      const bool starts_line = text[end - 1] == '\n' && *segment + end < log.size;
      if (starts_line && --lines == 0) return *segment + end;
    }
  }
  return 0;
}

std::uint64_t measure(const fs::path& folder) {
  const Log log{folder, UINT64_MAX, {}};
  const std::set<std::uint64_t> segments = segments_of(log);
  return segments.empty() ? 0 : *segments.rbegin() + text_of(log, *segments.rbegin()).size();
}

std::uint64_t bytes_on_disk(const fs::path& folder) {
  std::uint64_t bytes = 0;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    const std::uintmax_t size = entry.file_size(error);
    if (!error) bytes += size;
  }
  return bytes;
}

}  // namespace poold::output
