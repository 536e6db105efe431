#include "output/segments.h"

#include <atomic>
#include <charconv>

#include "output/reader.h"
#include "output/writer.h"

namespace poold::output {
namespace {

// There while a copy is unfinished. Only numbers are taken for segments.
constexpr const char* kSourceFile = "source";

bool is_gone(const std::error_code& error) {
  return error == std::errc::no_such_file_or_directory || error == std::errc::not_a_directory;
}

class FolderSegments final : public Segments {
 public:
  explicit FolderSegments(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::set<std::uint64_t> starts() const override {
    std::set<std::uint64_t> offsets;
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(folder_, error)) {
      const std::string name = entry.path().filename();
      std::uint64_t offset = 0;
      const auto parsed = std::from_chars(name.data(), name.data() + name.size(), offset);
      if (parsed.ec == std::errc()) offsets.insert(offset);
    }
    if (error && !is_gone(error)) throw std::system_error(error, "cannot read the output");
    return offsets;
  }

  std::string frames(std::uint64_t start) const override {
    try {
      return read_file(folder_ / std::to_string(start));
    } catch (const std::system_error& failure) {
      if (!is_gone(failure.code())) throw;
      return {};
    }
  }

  // Only the unbroken start is taken up, as nothing has been synced.
  Extent resume(const std::string& source) override {
    const std::filesystem::path marker = folder_ / kSourceFile;
    Extent extent;
    std::set<std::filesystem::path> taken_up;
    for (const bool is_same_log = try_read_file(marker) == source; is_same_log;) {
      const std::filesystem::path segment = folder_ / std::to_string(extent.end);
      const std::uint64_t size = size_of_frames(try_read_file(segment).value_or("")).value_or(0);
      if (size == 0) break;
      taken_up.insert(segment);
      extent.kept = extent.end += size;
      ++extent.segments;
    }
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(folder_, ignored)) {
      if (!taken_up.contains(entry.path())) std::filesystem::remove(entry.path(), ignored);
    }
    make_private_folders(folder_);
    write_file(marker, source);
    return extent;
  }

  void add(std::uint64_t start, std::string_view frames) override {
    // An earlier copy may still be writing its last segment, which this one must not find half
    // done.
    static std::atomic<std::uint64_t> drafts{0};
    const std::filesystem::path draft = folder_ / ("draft-" + std::to_string(++drafts));
    try {
      write_file(draft, frames);
      std::filesystem::rename(draft, folder_ / std::to_string(start));
    } catch (const std::system_error&) {
      unlink(draft.c_str());
      throw;
    }
  }

  std::uint64_t finish() override {
    unlink((folder_ / kSourceFile).c_str());
    Writer::sync(folder_, 0);
    return bytes_on_disk(folder_);
  }

 private:
  const std::filesystem::path folder_;
};

}  // namespace

std::shared_ptr<Segments> segments_in(std::filesystem::path folder) {
  return std::make_shared<FolderSegments>(std::move(folder));
}

void copy_log(const Segments& from, Segments& to, const std::string& source) {
  const std::uint64_t copied = to.resume(source).end;
  for (const std::uint64_t start : from.starts()) {
    if (start >= copied) to.add(start, from.frames(start));
  }
  to.finish();
}

}  // namespace poold::output
