#include <gmock/gmock.h>

#include "common/text.h"
#include "common/units.h"
#include "model/histogram.h"

namespace poold {
namespace {

using namespace std::chrono_literals;

TEST(Units, ParsesDurationsAsPeopleWriteThem) {
  EXPECT_EQ(parse_duration("250ms"), 250ms);
  EXPECT_EQ(parse_duration("1h30m"), 90min);
  EXPECT_EQ(parse_duration("1.5 S"), 1500ms);
  EXPECT_EQ(parse_duration("7d"), 168h);
  EXPECT_EQ(parse_duration("0"), 0s);
  for (const char* bad : {"", "10", "-1s", "s", "1x", "1e9s", "nan", "36501d", "1s?"}) {
    EXPECT_THROW(parse_duration(bad), std::invalid_argument) << bad;
  }
}

TEST(Units, ParsesSizesAsPeopleWriteThem) {
  EXPECT_EQ(parse_size("512"), 512);
  EXPECT_EQ(parse_size("64MiB"), 64 << 20);
  EXPECT_EQ(parse_size("1.5 kib"), 1536);
  EXPECT_EQ(parse_size("2GB"), 2'000'000'000);
  for (const char* bad : {"", "-1", "1XB", "MiB", "1MiB1", "99999999TiB"}) {
    EXPECT_THROW(parse_size(bad), std::invalid_argument) << bad;
  }
}

TEST(Units, FormatsForReading) {
  EXPECT_EQ(format_duration(1500us), "1.5ms");
  EXPECT_EQ(format_duration(90min), "1h30m");
  EXPECT_EQ(format_duration(-1s), "0s");
  EXPECT_EQ(format_size(16 << 20), "16MiB");
}

TEST(Text, ShowsControlCharactersAsEscapes) {
  EXPECT_EQ(printable("a\x1b[2J\nb\xc2\x9b é"), "a\\x1b[2J\\nb\\x9b é");
  EXPECT_TRUE(is_utf8(as_message("cut \xe2\x82")));
  EXPECT_FALSE(is_utf8("\xff"));
}

TEST(Histogram, GivesPercentilesWithinATenth) {
  model::Histogram histogram;
  for (int ms = 1; ms <= 1000; ++ms) histogram.add(ms * 1ms);
  EXPECT_NEAR(histogram.percentile(0.5) / 1ms, 500, 50);
  EXPECT_NEAR(histogram.percentile(0.99) / 1ms, 990, 99);
  EXPECT_EQ(histogram.count_up_to(250ms), 250);
}

}  // namespace
}  // namespace poold
