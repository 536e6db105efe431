// The counts by minute, and the feed of changes.

#include <gmock/gmock.h>

#include "engine/pools.h"
#include "engine/shutdown.h"
#include "engine/step.h"
#include "engine/world.h"

namespace poold::testing {
namespace {

using std::chrono::hours;
using std::chrono::minutes;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

class Activity : public ::testing::Test {
 protected:
  static config::Settings one_pool() {
    config::Settings settings;
    settings.pools[config::kDefaultPool].config.set_core(1);
    return settings;
  }

  engine::State& state() { return *world_.state; }

  model::TaskId submit(const std::string& pool) {
    const auto submission = std::make_shared<engine::Submission>();
    submission->mailbox =
        std::make_shared<engine::Mailbox>(engine::Mailbox::Interest::kEverything, [] {});
    v1::TaskSpec spec;
    spec.set_pool(pool);
    spec.mutable_command()->add_argv("true");
    submission->add(spec, {});
    world_.submit(submission);
    world_.settle();
    return submission->last_id;
  }

  void succeed(const std::string& pool = config::kDefaultPool) {
    world_.node.end({submit(pool), 1}, v1::TASK_STATE_SUCCEEDED, world_.now, {});
    world_.settle();
  }

  void pass(Duration time) {
    world_.pass(time);
    world_.settle();
  }

  void crash() {
    world_.node.lose_server();
    world_.start_server();
    world_.settle();
  }

  // In each period of every pool.
  std::vector<std::uint64_t> successes(Duration span, Duration step = minutes(1)) {
    std::vector<std::uint64_t> counts;
    const auto pools = engine::select_pools(state(), model::Caller::local_admin(), "");
    for (const auto& period : engine::activity_of(state(), pools, span, step)) {
      counts.push_back(period.counts.succeeded);
    }
    return counts;
  }

  std::size_t records() { return world_.store.records(store::RecordKind::kActivity).size(); }

  World world_{one_pool(), {}};  // Its clock starts at midnight.
};

TEST_F(Activity, EachMinuteHasItsOwnCountsAcrossAnHour) {
  pass(minutes(58));
  succeed();
  pass(minutes(2));
  succeed();
  succeed();
  EXPECT_THAT(successes(minutes(4)), ElementsAre(0, 1, 0, 2));
  EXPECT_THAT(successes(minutes(20), minutes(15)), ElementsAre(1, 2));
}

TEST_F(Activity, ACrashLosesOnlyTheLastSecondsAndAStopNothing) {
  succeed();
  pass(engine::kLongestUnstoredActivity);
  succeed();
  crash();
  EXPECT_THAT(successes(minutes(1)), ElementsAre(1));
  succeed();
  engine::freeze(state(), engine::Phase::kRestarting);
  world_.step();
  world_.settle();
  crash();
  EXPECT_THAT(successes(minutes(1)), ElementsAre(2));
}

TEST_F(Activity, AnIdleEngineNeitherWakesNorCommits) {
  succeed();
  EXPECT_LE(world_.next_step, world_.now + engine::kLongestUnstoredActivity);
  pass(hours(1));
  const engine::Ticket latest = state().journal.latest();
  pass(hours(48));
  EXPECT_EQ(world_.next_step, std::nullopt);
  EXPECT_EQ(state().journal.latest(), latest);
}

TEST_F(Activity, ThreeDaysLeaveTheRecordsOfOne) {
  for (int hour = 0; hour < 72; ++hour) {
    succeed();
    pass(hours(1));
  }
  EXPECT_EQ(records(), 25);
  succeed();
  pass(minutes(1));
  crash();
  EXPECT_EQ(successes(hours(24), hours(1)), std::vector<std::uint64_t>(24, 1));
}

TEST_F(Activity, AClockThatWasWrongForAWhileLeavesThePast) {
  succeed();
  for (const Duration error : {hours(24 * 365 + 1), -hours(3)}) {
    state().wall_now += error.count();
    succeed();
    EXPECT_THAT(successes(minutes(2)), ElementsAre(0, 1));
    state().wall_now -= error.count();
  }
  succeed();
  EXPECT_THAT(successes(minutes(2)), ElementsAre(0, 2));
}

TEST_F(Activity, ADeletedPoolTakesItsCountsAlong) {
  engine::Pool& pool = engine::create_pool(state(), "brief", {});
  succeed("brief");
  pass(minutes(1));
  ASSERT_EQ(records(), 1);
  engine::delete_pool(state(), pool);
  engine::create_pool(state(), "brief", {});
  pass(minutes(1));
  EXPECT_EQ(records(), 0);
  EXPECT_THAT(successes(minutes(3)), ElementsAre(0, 0, 0));
}

class Feed : public Activity {
 protected:
  Feed() {
    engine::create_pool(state(), "other", {});
    pass(minutes(1));
    engine::add_watcher(state(), *watcher_);
    caller_.token.add_pools(config::kDefaultPool);
  }

  engine::Changes take() { return engine::take_changes(state(), watcher_, caller_); }

  const engine::ChangeWatcherPtr watcher_ = std::make_shared<engine::ChangeWatcher>();
  model::Caller caller_;
};

TEST_F(Feed, NamesOnlyTheTasksOfTheCallersPools) {
  submit("other");
  const model::TaskId own = submit(config::kDefaultPool);
  EXPECT_THAT(take().tasks, ElementsAre(own));
  pass(minutes(1));
  EXPECT_TRUE(take().empty());
}

TEST_F(Feed, WakesOnceAndOnlyAfterItHasFoundNothing) {
  for (const model::TaskId id : {1, 2}) {
    engine::note_task_change(state(), config::kDefaultPool, id);
    engine::note_pool_change(state(), "other");
  }
  EXPECT_THAT(state().effects.to_wake, IsEmpty());
  EXPECT_THAT(take().tasks, ElementsAre(1, 2));
  ASSERT_TRUE(take().empty());
  engine::note_task_change(state(), "other", 3);
  EXPECT_THAT(state().effects.to_wake, IsEmpty());
  for (const model::TaskId id : {4, 5}) engine::note_task_change(state(), config::kDefaultPool, id);
  EXPECT_THAT(state().effects.to_wake, ElementsAre(watcher_));
}

TEST_F(Feed, KeepsLittleForAWatcherThatFallsBehindAndNothingForNobody) {
  for (model::TaskId id = 1; id <= 20'000; ++id) engine::note_task_change(state(), "other", id);
  EXPECT_LT(state().feed.pools.at("other").entries.size(), 5000);
  for (int pool = 0; pool < 1000; ++pool) engine::note_pool_change(state(), std::to_string(pool));
  EXPECT_LT(state().feed.pools.size(), 300);
  EXPECT_TRUE(take().any_task);
  EXPECT_TRUE(take().empty());
  engine::remove_watcher(state(), watcher_);
  succeed();
  EXPECT_THAT(state().feed.pools, IsEmpty());
  EXPECT_THAT(state().feed.sleepers, IsEmpty());
}

}  // namespace
}  // namespace poold::testing
