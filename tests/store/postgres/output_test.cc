// The output of ended attempts, in the database.

#include "fixture.h"
#include "output/copy.h"
#include "output/reader.h"
#include "output/writer.h"

namespace poold::store::test {
namespace {

std::string frame_with(const std::string& data) {
  std::string frames;
  output::append_frame(frames, output::Stream::kStdout, data);
  return frames;
}

// With a mark for each gap and each change of stream.
std::string all_of(const output::Log& log) {
  std::string text;
  for (std::uint64_t offset = 0; offset < log.size;) {
    const output::Excerpt excerpt = output::read(log, offset);
    text += "[" + std::to_string(excerpt.missing) + " missing]";
    for (const output::Chunk& chunk : excerpt.chunks) {
      text += static_cast<char>(chunk.stream) + chunk.data;
    }
    offset = excerpt.next_offset;
  }
  return text;
}

TEST_F(Postgres, ALaterLeaderReadsALogAsItsFilesWere) {
  const testing::ScratchFolder scratch;
  output::Writer writer(scratch.path, 100'000);
  for (int line = 0; line < 50'000; ++line) {
    writer.append(line % 7 == 0 ? output::Stream::kStderr : output::Stream::kStdout,
                  std::to_string(line) + std::string("\0\n", 2));
  }
  writer.finish();
  output::copy_log(*output::segments_in(scratch.path),
                   *lead(database)->archive()->segments_of(7, 2), "a");

  const auto later = lead(database);
  const output::Log files{.folder = scratch.path, .size = writer.size()};
  const output::Log rows{.size = writer.size(), .archived = later->archive()->segments_of(7, 2)};
  EXPECT_GT(all_of(files).size(), 90'000U);
  EXPECT_TRUE(all_of(rows) == all_of(files));
  EXPECT_EQ(output::offset_of_tail(rows, 2000), writer.size() - 2000 * std::uint64_t{7});
  EXPECT_EQ(later->archive()->segments_of(7, 2)->finish(), output::bytes_on_disk(scratch.path));
  EXPECT_THAT(later->archive()->segments_of(7, 1)->starts(), IsEmpty());
}

TEST_F(Postgres, ACopyOfOutputGoesOnOnlyFromTheSameSource) {
  const auto store = lead(database);
  const auto resumed = [&](const char* source) {
    output::Copy copy(store->archive()->segments_of(1, 1), 10, source);
    copy.resume();
    return copy;
  };
  EXPECT_TRUE(resumed("a").append(0, frame_with("head")));
  EXPECT_TRUE(resumed("a").append(100, frame_with("tail")));
  EXPECT_EQ(resumed("a").end(), 104U);
  EXPECT_FALSE(resumed("a").append(104, frame_with("too much")));
  EXPECT_EQ(resumed("b").end(), 0U);
  EXPECT_EQ(scalar(database, "SELECT count(*) FROM output"), 0);
}

TEST_F(Postgres, ADeposedLeaderNeitherAddsNorRemovesOutput) {
  const auto deposed = lead(database);
  const auto leader = lead(database);
  leader->archive()->segments_of(1, 1)->add(0, frame_with("new"));
  const auto stale = deposed->archive()->segments_of(1, 1);
  stale->resume("old");
  EXPECT_THAT(error_of([&] { stale->add(0, frame_with("old")); }), HasSubstr("taken over"));
  EXPECT_EQ(leader->archive()->segments_of(1, 1)->frames(0), frame_with("new"));
}

TEST_F(Postgres, OutputIsErasedWithItsTask) {
  const auto store = lead(database);
  commit_each(*store, 1, 3, [](TaskId id) { return succeeded({id}); });
  for (int start = 0; start < 600; ++start) {
    store->archive()->segments_of(1, 1 + start % 2)->add(start, frame_with("x"));
  }
  // Task 2 was lost with its node, so its record knows nothing of the part that was copied.
  for (const TaskId id : {2, 3}) store->archive()->segments_of(id, 1)->add(0, frame_with("x"));
  store->erase(std::vector<Expired>{{1, 2}, {2, 0}});
  EXPECT_EQ(scalar(database, "SELECT sum(task)::bigint FROM output"), 3);
}

}  // namespace
}  // namespace poold::store::test
