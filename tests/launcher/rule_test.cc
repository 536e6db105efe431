#include "launcher/rule.h"

#include <gmock/gmock.h>

namespace poold::launcher {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using enum Machine::Stage;

constexpr Time kNow = Time() + 24h;
constexpr Bounds kUpToThree{.min = 0, .max = 3, .keep_alive = 2min};

Machine coming(Duration unneeded = {}) { return {kComing, false, kNow - unneeded}; }
Machine busy() { return {kServing, true, kNow - 1h}; }
Machine idle(Duration time, Duration left = Duration::max()) {
  return {kServing, false, kNow - time, left};
}
Machine leaving() { return {kLeaving, false, kNow - 1h}; }

Decision decided(const Bounds& bounds, std::vector<Machine> machines, const Wish& wish = {},
                 const Backoff& backoff = {}, Time now = kNow) {
  return decide(bounds, machines, wish, backoff, now);
}

TEST(LauncherRule, KeepsMinWithoutAnyTask) {
  constexpr Bounds kBounds{.min = 2, .max = 3, .keep_alive = 2min};
  EXPECT_EQ(decided(kBounds, {}).launches, 2);
  EXPECT_EQ(decided(kBounds, {idle(1h), leaving()}).launches, 1);
  EXPECT_EQ(decided(kBounds, {idle(1h), coming(1h)}).launches, 0);
  EXPECT_THAT(decided(kBounds, {idle(1h), coming(1h)}).to_release, IsEmpty());
  EXPECT_THAT(decided(kBounds, {idle(1h), idle(3h), idle(2h)}).to_release, ElementsAre(1));
}

TEST(LauncherRule, StartsWhatTheQueueCouldUseUpToMax) {
  EXPECT_EQ(decided(kUpToThree, {}).launches, 0);
  EXPECT_EQ(decided(kUpToThree, {}, {2}).launches, 2);
  EXPECT_EQ(decided(kUpToThree, {}, {50}).launches, 3);
  EXPECT_EQ(decided(kUpToThree, {busy(), leaving()}, {50}).launches, 1);
}

TEST(LauncherRule, CountsThoseThatAreOnTheirWay) {
  EXPECT_EQ(decided(kUpToThree, {coming()}, {2}).launches, 1);
  EXPECT_EQ(decided(kUpToThree, {coming(), coming()}, {2}).launches, 0);
}

TEST(LauncherRule, LetsGoAfterKeepAlive) {
  EXPECT_THAT(decided(kUpToThree, {idle(119s), busy(), idle(120s)}).to_release, ElementsAre(2));
  EXPECT_THAT(decided({.max = 3}, {busy(), idle(1ms), coming(1h)}, {1}).to_release, ElementsAre(1));
}

TEST(LauncherRule, GivesUpTheLastPlacesInTheClustersQueueFirst) {
  const std::vector machines{coming(1h), coming(1h), coming(1h)};
  EXPECT_THAT(decided(kUpToThree, machines, {1}).to_release, ElementsAre(2, 1));
  EXPECT_THAT(decided(kUpToThree, {coming(1min)}).to_release, IsEmpty());
}

TEST(LauncherRule, ShrinksToALowerMaxAtOnceAndBusyOnesLast) {
  const std::vector machines{busy(), idle(1s), coming()};
  EXPECT_THAT(decided({.max = 1, .keep_alive = 1h}, machines, {1}).to_release, ElementsAre(2, 1));
  EXPECT_THAT(decided({}, machines).to_release, ElementsAre(2, 1, 0));
}

TEST(LauncherRule, ReplacesOneThatIsTooNearItsEndOnlyForWantOfRoom) {
  constexpr Bounds kBounds{.min = 2, .max = 2, .keep_alive = 1h};
  const Wish long_task{.nodes = 0, .longest = 1h};
  EXPECT_THAT(decided(kBounds, {idle(2s, 10min), idle(1s, 10min)}, long_task).to_release,
              ElementsAre(0));
  EXPECT_THAT(decided(kBounds, {leaving(), idle(1s, 10min)}, long_task).to_release, IsEmpty());
  EXPECT_THAT(decided(kBounds, {busy(), idle(1s, 2h)}, long_task).to_release, IsEmpty());
  EXPECT_THAT(decided(kUpToThree, {idle(1s, 10min)}, {1, 1h}).to_release, IsEmpty());
}

TEST(LauncherRule, TriesOneAtATimeAfterAFailure) {
  Backoff backoff;
  backoff.fail(kNow);
  EXPECT_EQ(decided(kUpToThree, {}, {3}, backoff, kNow + 999ms).launches, 0);
  EXPECT_EQ(decided(kUpToThree, {}, {3}, backoff, kNow + 1s).launches, 1);
  EXPECT_EQ(decided(kUpToThree, {coming()}, {3}, backoff, kNow + 1s).launches, 0);
}

TEST(LauncherRule, DoublesThePauseUpToFiveMinutes) {
  Backoff backoff;
  std::vector<std::int64_t> seconds;
  for (Time now = kNow; seconds.size() < 11; now += backoff.pause()) {
    backoff.fail(now);
    backoff.fail(now + 1ms);
    seconds.push_back(backoff.pause() / 1s);
  }
  EXPECT_THAT(seconds, ElementsAre(1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300));
}

}  // namespace
}  // namespace poold::launcher
