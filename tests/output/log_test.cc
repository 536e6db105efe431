#include <gtest/gtest.h>

#include <random>

#include "output/reader.h"
#include "output/writer.h"
#include "scratch_folder.h"

namespace poold::output {
namespace {

// Compares a log with a plain string of all that was written. Capitals go to stderr.
class LogModel : public ::testing::TestWithParam<unsigned> {
 protected:
  std::size_t below(std::size_t bound) { return random_() % bound; }

  void write_some(Writer& writer) {
    const bool to_stderr = below(2) == 0;
    std::string data(below(below(4) == 0 ? 30'000 : 200), 0);
    for (char& byte : data) byte = static_cast<char>((to_stderr ? 'A' : 'a') + below(26));
    writer.append(to_stderr ? Stream::kStderr : Stream::kStdout, data);
    written_ += data;
    if (below(10) == 0) writer.persist();
  }

  // With '?' for each missing byte.
  static std::string read_from(const Log& log, std::uint64_t offset) {
    std::string text;
    while (offset < log.size) {
      const Excerpt excerpt = read(log, offset);
      text.append(excerpt.missing, '?');
      for (const Chunk& chunk : excerpt.chunks) {
        EXPECT_EQ(chunk.stream == Stream::kStderr, std::isupper(chunk.data.at(0)) != 0);
        text += chunk.data;
      }
      offset = excerpt.next_offset;
    }
    return text;
  }

  std::mt19937 random_{GetParam()};
  std::string written_;
  testing::ScratchFolder scratch_;
};

TEST_P(LogModel, KeepsTheStartAndTheEndWithinItsLimit) {
  const std::size_t limit = below(3) == 0 ? below(100) : below(200'000);
  Writer writer(scratch_.path / "log", limit);
  for (std::size_t writes = below(40); writes > 0; --writes) write_some(writer);
  writer.finish();

  const Log log{scratch_.path / "log", writer.size(), writer.small_log()};
  const std::string text = read_from(log, 0);
  ASSERT_EQ(text.size(), written_.size());
  const std::size_t missing = std::count(text.begin(), text.end(), '?');
  std::string expected = written_;
  if (missing > 0) expected.replace(text.find('?'), missing, missing, '?');
  EXPECT_EQ(text, expected);
  EXPECT_EQ(missing > 0, written_.size() > limit);
  EXPECT_LE(text.size() - missing, limit);
  if (missing > 0) {
    EXPECT_GE(text.find('?') + 1, limit * 2 / 5);
    EXPECT_GE(text.size() - text.rfind('?'), limit * 2 / 5);
  }
  const std::size_t offset = below(text.size() + 1);
  EXPECT_EQ(read_from(log, offset), text.substr(offset));
}

INSTANTIATE_TEST_SUITE_P(Seeds, LogModel, ::testing::Range(0U, 60U));

// A file in the place of the folder stands for a full disk.
class LogWithoutDisk : public ::testing::Test {
 protected:
  LogWithoutDisk() {
    write_file(folder_, "");
    writer_.append(Stream::kStdout, "one\n");
    writer_.persist();
    writer_.append(Stream::kStdout, "two\n");
  }

  std::string text_in(const std::string& small_log) const {
    std::string text;
    for (const Chunk& chunk : read({folder_, writer_.size(), small_log}, 0).chunks)
      text += chunk.data;
    return text;
  }

  testing::ScratchFolder scratch_;
  const std::filesystem::path folder_ = scratch_.path / "log";
  Writer writer_{folder_, 1 << 20};
};

TEST_F(LogWithoutDisk, StaysWholeInMemoryAndRefusesToGrowLarge) {
  EXPECT_THROW(writer_.append(Stream::kStdout, std::string(kSmallLogSize, 'x')), std::system_error);
  EXPECT_EQ(text_in(writer_.small_log()), "one\ntwo\n");
  EXPECT_EQ(writer_.size(), size_of_frames(writer_.small_log()));
}

TEST_F(LogWithoutDisk, IsWrittenWholeOnceThereIsRoom) {
  std::filesystem::remove(folder_);
  writer_.append(Stream::kStdout, "three\n");
  EXPECT_EQ(text_in(/*small_log=*/""), "one\ntwo\nthree\n");
}

TEST(Log, FindsItsLastLines) {
  Writer writer("unused", 1000);
  writer.append(Stream::kStdout, "one\ntwo\nthree\n");
  const Log log{"unused", writer.size(), writer.small_log()};
  EXPECT_EQ(offset_of_tail(log, 0), 14);
  EXPECT_EQ(offset_of_tail(log, 2), 4);
  EXPECT_EQ(offset_of_tail(log, 9), 0);
}

}  // namespace
}  // namespace poold::output
