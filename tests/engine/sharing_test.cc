// Who gets a machine's resources, and that nobody waits for ever beside endless other work.

#include <gtest/gtest.h>

#include "engine/explain.h"
#include "engine/invariants.h"

namespace poold::testing {
namespace {

using namespace std::chrono_literals;
using model::TaskId;

struct Wish {
  double cpus = 0;
  double gpus = 0;
  Duration timeout{};
  std::string pool = "a";
  std::uint64_t owner = 0;
  std::string key;
  int priority = 0;
  std::map<std::string, double> others;  // Resources.
  int copies = 1;
  bool waits_for_room = false;
  bool is_far = false;
};

// Four CPUs, two GPUs, one each of x, y and z, and the pools a and b.
class Machine {
 public:
  explicit Machine(const v1::PoolConfig& pool = {}) : world_(settings_with(pool), {}) {}

  TaskId submit(const Wish& wish) {
    v1::TaskSpec spec;
    spec.set_pool(wish.pool);
    spec.mutable_command()->add_argv("true");
    if (wish.cpus > 0) (*spec.mutable_resources())[kCpus] = wish.cpus;
    if (wish.gpus > 0) (*spec.mutable_resources())[kGpus] = wish.gpus;
    spec.mutable_resources()->insert(wish.others.begin(), wish.others.end());
    set_time(spec.mutable_timeout(), wish.timeout);
    if (wish.is_far) (*spec.mutable_require())["site"] = "far";
    spec.set_key(wish.key);
    spec.set_priority(wish.priority);
    const auto submission = std::make_shared<engine::Submission>();
    submission->mailbox =
        std::make_shared<engine::Mailbox>(engine::Mailbox::Interest::kEverything, [] {});
    submission->wait_for_room = wish.waits_for_room;
    for (v1::TaskSpec& copy : std::vector(wish.copies, spec)) submission->add(copy, {wish.owner});
    world_.submit(submission);
    pass(1s);
    return submission->last_id;
  }

  void end(TaskId id) {
    world_.node.end({id, 1}, v1::TASK_STATE_SUCCEEDED, world_.now, 1s);
    pass(1s);
  }

  void pass(Duration time) {
    world_.settle();
    world_.pass(time);
    world_.settle();
    invariants_.check(world_);
  }

  // Oldest first.
  std::vector<TaskId> running() const {
    std::vector<TaskId> ids;
    for (const auto& [id, attempt] : world_.node.running) ids.push_back(id.task);
    return ids;
  }
  bool has_started(TaskId id) { return !world_.find(id)->progress().attempts.empty(); }
  std::vector<std::string> gpus_of(TaskId id) {
    return world_.node.running.at({id, 1}).grants.back().devices;
  }
  std::string why(TaskId id) { return explain(*world_.state, *world_.find(id)).explanation(); }
  World& world() { return world_; }

 private:
  static config::Settings settings_with(v1::PoolConfig pool) {
    config::Settings settings;
    settings.kill_grace = 1s;
    settings.node.resources = {{kCpus, {4 * kWhole}}, {kGpus, {2 * kWhole, {"0", "1"}}}};
    for (const char* name : {"x", "y", "z"}) settings.node.resources[name] = {kWhole};
    if (!pool.has_core()) pool.set_core(8);
    for (const char* name : {"a", "b"}) settings.pools[name].config = pool;
    return settings;
  }

  World world_;
  Invariants invariants_;
};

TEST(Sharing, SmallTasksKeepOffWhatALargeOneWaitsFor) {
  Machine machine;
  const TaskId first = machine.submit({.cpus = 1});
  const TaskId large = machine.submit({.cpus = 4});
  const TaskId small = machine.submit({.cpus = 1, .pool = "b"});
  EXPECT_EQ(machine.running(), std::vector{first});
  EXPECT_EQ(machine.why(small),
            "task 3 waits for 1 cpus; this machine has 3 of 4 free, and task 2 comes first");
  machine.end(first);
  EXPECT_EQ(machine.running(), std::vector{large});
}

TEST(Sharing, TasksPassOneThatWaitsForSomethingElse) {
  Machine machine;
  const TaskId training = machine.submit({.gpus = 2});
  machine.submit({.cpus = 2, .gpus = 1});
  machine.submit({.cpus = 2, .gpus = 1, .pool = "b"});
  const TaskId passes = machine.submit({.cpus = 2});
  machine.submit({.cpus = 1});
  EXPECT_EQ(machine.running(), (std::vector{training, passes}));
}

TEST(Sharing, ATaskFillsAGapOnlyIfTimeoutsShowThatItIsGoneInTime) {
  Machine machine;
  const TaskId first = machine.submit({.cpus = 1, .timeout = 1h});
  machine.submit({.cpus = 4});
  machine.submit({.cpus = 1});
  machine.submit({.cpus = 1, .timeout = 2h});
  const TaskId quick = machine.submit({.cpus = 1, .timeout = 10min});
  EXPECT_EQ(machine.running(), (std::vector{first, quick}));

  Machine unbounded;
  const TaskId endless = unbounded.submit({.cpus = 1});
  unbounded.submit({.cpus = 4});
  unbounded.submit({.cpus = 1, .timeout = 1s});
  EXPECT_EQ(unbounded.running(), std::vector{endless});
}

TEST(Sharing, PoolsCompeteByTheAgeOfTheirFirstTasks) {
  Machine machine;
  std::vector<TaskId> ids;
  for (const char* pool : {"a", "a", "b", "a", "a", "b", "b", "a"}) {
    ids.push_back(machine.submit({.gpus = 2, .pool = pool}));
  }
  for (const TaskId id : ids) {
    ASSERT_EQ(machine.running(), std::vector{id});
    machine.end(id);
  }
}

TEST(Sharing, AHigherPriorityGoesAheadOfAnEarmark) {
  Machine machine;
  machine.submit({.cpus = 1});
  machine.submit({.cpus = 4});
  EXPECT_TRUE(machine.has_started(machine.submit({.cpus = 1, .priority = 1})));

  machine.submit({.gpus = 2, .pool = "b", .copies = 2});
  EXPECT_TRUE(machine.has_started(machine.submit({.cpus = 1, .priority = 1})));
}

TEST(Sharing, AHigherPriorityTakesThePlaceKeptUnderItsKey) {
  v1::PoolConfig pool;
  pool.set_key_limit(1);
  Machine machine(pool);
  const TaskId holder = machine.submit({.gpus = 2});
  const TaskId low = machine.submit({.gpus = 1, .key = "k"});
  machine.submit({.key = "k"});
  const TaskId high = machine.submit({.key = "k", .priority = 1});
  machine.end(holder);
  EXPECT_EQ(machine.running(), std::vector{high});
  machine.end(high);
  EXPECT_EQ(machine.running(), std::vector{low});
}

TEST(Sharing, FractionsShareADeviceAndLeaveTheOtherWhole) {
  Machine machine;
  const TaskId first = machine.submit({.gpus = 0.5});
  const TaskId second = machine.submit({.gpus = 0.25});
  EXPECT_EQ(machine.gpus_of(first), machine.gpus_of(second));
  EXPECT_NE(machine.gpus_of(first), machine.gpus_of(machine.submit({.gpus = 1})));
  EXPECT_FALSE(machine.has_started(machine.submit({.gpus = 0.5})));
}

TEST(Sharing, FairShareEvensOutTheDominantShares) {
  v1::PoolConfig pool;
  pool.set_fair_share(true);
  Machine machine(pool);
  const TaskId blocker = machine.submit({.cpus = 4, .owner = 3});
  const TaskId wide = machine.submit({.cpus = 2, .owner = 1, .priority = 5});
  machine.submit({.cpus = 2, .owner = 1, .priority = 5});
  const TaskId narrow = machine.submit({.cpus = 1, .owner = 2});
  machine.submit({.cpus = 1, .owner = 2});
  machine.end(blocker);
  EXPECT_EQ(machine.running(), (std::vector{wide, narrow, narrow + 1}));
}

TEST(Sharing, UnderFairShareANewcomerGetsTheNextDevice) {
  v1::PoolConfig pool;
  pool.set_fair_share(true);
  Machine machine(pool);
  for (int i = 0; i < 4; ++i) machine.submit({.gpus = 1, .owner = 1});
  const TaskId newcomer = machine.submit({.gpus = 1, .owner = 2});
  machine.end(1);
  EXPECT_EQ(machine.running(), (std::vector<TaskId>{2, newcomer}));
}

TEST(Sharing, AThrottledKeySleepsUntilItsRateAllowsAStart) {
  v1::PoolConfig pool;
  pool.mutable_key_rate()->set_count(1);
  set_time(pool.mutable_key_rate()->mutable_period(), 50s);
  Machine machine(pool);
  const model::Time start = machine.world().now;
  machine.submit({.key = "k"});
  const TaskId second = machine.submit({.key = "k"});
  EXPECT_TRUE(machine.has_started(machine.submit({.key = "other"})));
  machine.pass(engine::kLongestUnstoredActivity);
  EXPECT_EQ(machine.world().next_step, start + 50s);
  machine.world().node.lose_server();
  machine.world().start_server();
  machine.pass(start + 49s - machine.world().now);
  EXPECT_FALSE(machine.has_started(second));
  machine.pass(1s);
  EXPECT_TRUE(machine.has_started(second));
}

TEST(Sharing, EarmarksThatFallOneAfterAnotherGiveTheirKeysBack) {
  v1::PoolConfig pool;
  pool.set_key_limit(2);
  Machine machine(pool);
  for (const char* name : {"y", "z", "x"}) machine.submit({.pool = "b", .others = {{name, 1}}});
  for (const char* name : {"x", "z", "y"}) machine.submit({.key = "k", .others = {{name, 1}}});
  machine.submit({.key = "j", .others = {{"y", 1}}});
  machine.submit({.priority = 10, .others = {{"x", 1}}, .copies = 3});
  while (!machine.running().empty()) machine.end(machine.running().front());
  EXPECT_EQ(machine.world().state->unfinished_count, 0);
}

TEST(Sharing, WhatWaitsOutsideAFullQueueStartsOnceItCan) {
  v1::PoolConfig pool;
  pool.set_queue(0);
  pool.mutable_key_rate()->set_count(1);
  set_time(pool.mutable_key_rate()->mutable_period(), 50s);
  Machine machine(pool);
  machine.submit({.key = "k"});
  machine.submit({.key = "k", .waits_for_room = true});
  EXPECT_EQ(machine.running(), std::vector<TaskId>{1});
  machine.pass(50s);
  EXPECT_EQ(machine.running(), (std::vector<TaskId>{1, 2}));

  const TaskId holder = machine.submit({.gpus = 2, .pool = "b"});
  machine.submit({.gpus = 1, .waits_for_room = true});
  machine.end(holder);
  EXPECT_EQ(machine.running(), (std::vector<TaskId>{1, 2, 4}));
}

TEST(Sharing, ANewcomerDoesNotTakeTheStartThatAParkedTaskWaitedFor) {
  v1::PoolConfig pool;
  pool.mutable_key_rate()->set_count(1);
  set_time(pool.mutable_key_rate()->mutable_period(), 50s);
  Machine machine(pool);
  machine.submit({.key = "k", .copies = 2});
  machine.world().state->now = machine.world().now += 50s;  // Before any timer has fired.
  machine.submit({.key = "k"});
  EXPECT_EQ(machine.running(), (std::vector<TaskId>{1, 2}));
}

TEST(Sharing, OwnersWhoComeAndGoTakeTurnsWithOneWhoHasABacklog) {
  v1::PoolConfig pool;
  pool.set_core(1);
  pool.set_fair_share(true);
  Machine machine(pool);
  const TaskId last = machine.submit({.owner = 1, .copies = 4});
  for (std::uint64_t visitor = 2; !machine.has_started(last); ++visitor) {
    ASSERT_LT(visitor, 12);
    machine.submit({.owner = visitor});
    machine.end(machine.running().front());
  }
}

TEST(Sharing, ATaskKeepsItsKeyWhileItWaitsForASlotOfItsNode) {
  v1::PoolConfig pool;
  pool.set_key_limit(1);
  Machine machine(pool);
  v1::Node offer;
  offer.set_name("far");
  offer.set_slots(1);
  offer.add_pools("a");
  (*offer.mutable_labels())["site"] = "far";
  const TaskId has_key = machine.submit({.key = "k"});
  FakeRemote& far = machine.world().remotes.emplace_back(offer, 1, nullptr);
  far.join(*machine.world().state);
  machine.pass(1s);
  const TaskId has_slot = machine.submit({.is_far = true});
  const TaskId victim = machine.submit({.key = "k", .is_far = true});
  machine.submit({.key = "k", .others = {{"x", 1}}});
  machine.submit({.is_far = true});
  machine.end(has_key);
  far.end({has_slot, 1}, v1::TASK_STATE_SUCCEEDED);
  machine.pass(1s);
  EXPECT_TRUE(machine.has_started(victim));
}

// Each end is followed by two new tasks, so without a rule the victim would never find room.
TEST(Sharing, NobodyStarves) {
  for (unsigned seed = 0; seed < 150; ++seed) {
    std::mt19937 random(seed);
    const auto one_of = [&](auto... values) {
      return std::array{values...}[random() % sizeof...(values)];
    };
    const auto any_wish = [&] {
      return Wish{one_of(0.0, 0.5, 1.0, 1.0),
                  one_of(0.0, 0.0, 0.0, 0.5),
                  one_of(0s, 5s, 30s),
                  one_of("a", "b"),
                  random() % 3,
                  one_of("", "", "x", "y")};
    };
    v1::PoolConfig pool;
    pool.set_core(one_of(2, 3, 8));
    pool.set_fair_share(one_of(false, true));
    pool.set_key_limit(one_of(0, 1, 2));
    Machine machine(pool);
    for (int i = 0; i < 8; ++i) machine.submit(any_wish());
    Wish large = any_wish();
    large.cpus = 4;
    large.gpus = one_of(0, 2);
    const TaskId victim = machine.submit(large);
    for (int ends = 0; !machine.has_started(victim); ++ends) {
      ASSERT_LT(ends, 60) << "seed " << seed << ": " << machine.why(victim);
      ASSERT_FALSE(machine.running().empty()) << "seed " << seed << ": " << machine.why(victim);
      for (int i = 0; i < 2; ++i) machine.submit(any_wish());
      machine.end(machine.running().front());
    }
  }
}

}  // namespace
}  // namespace poold::testing
