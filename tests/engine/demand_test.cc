// How many nodes the queue could use, and what a node that has an end time is given.

#include "engine/demand.h"

#include <gmock/gmock.h>

#include "engine/end_times.h"
#include "engine/explain.h"
#include "engine/fleet.h"
#include "engine/invariants.h"
#include "engine/pools.h"

namespace poold::testing {
namespace {

using namespace std::chrono_literals;

struct Work {
  int count = 1;
  double gpus = 0;
  Duration timeout{};
  std::string key;
  std::string zone;
};

// A server that does no work, with the pool a.
class Cluster {
 public:
  explicit Cluster(const v1::PoolConfig& pool = {}) : world_(settings_with(pool), {}) {}

  // Four slots and two GPUs, in the zone east.
  static v1::Node offer(const std::string& name) {
    config::Settings settings;
    settings.node = {name, 4, {{"zone", "east"}}, {{kGpus, {2 * kWhole, {"0", "1"}}}}};
    v1::Node offer = model::offer_of(settings);
    offer.add_pools("a");
    return offer;
  }

  void join(const std::string& name, std::optional<Duration> life = {}) {
    if (life) engine::set_end_time(state(), name, state().wall_now + life->count());
    const std::uint64_t first_id = (world_.remotes.size() + 1) << 20;
    world_.remotes.emplace_back(offer(name), first_id, [](const model::Assignment&) {})
        .join(state());
    pass({});
  }

  model::TaskId submit(const Work& work) {
    v1::TaskSpec spec;
    spec.set_pool("a");
    spec.mutable_command()->add_argv("true");
    if (work.gpus > 0) (*spec.mutable_resources())[kGpus] = work.gpus;
    if (!work.zone.empty()) (*spec.mutable_require())["zone"] = work.zone;
    set_time(spec.mutable_timeout(), work.timeout);
    spec.set_key(work.key);
    const auto submission = std::make_shared<engine::Submission>();
    submission->mailbox =
        std::make_shared<engine::Mailbox>(engine::Mailbox::Interest::kEverything, [] {});
    for (int made = 0; made < work.count; ++made) {
      v1::TaskSpec copy = spec;
      submission->add(copy, {});
    }
    world_.submit(submission);
    pass({});
    return submission->last_id;
  }

  void end(std::size_t node, model::TaskId id) {
    world_.remotes[node].end({id, 1}, v1::TASK_STATE_SUCCEEDED);
    pass({});
  }

  void pass(Duration time) {
    world_.pass(time);
    world_.settle();
    invariants_.check(world_);
  }

  engine::State& state() { return *world_.state; }
  bool runs(model::TaskId id) { return state().running.contains(id); }
  std::string why(model::TaskId id) { return explain(state(), *world_.find(id)).explanation(); }
  std::size_t wanted() { return engine::wanted_nodes(state()).at("a"); }
  std::size_t demand(const engine::Prospect& prospect) {
    return engine::demand_for(state(), {&prospect, 1}).front().nodes;
  }

 private:
  static config::Settings settings_with(const v1::PoolConfig& pool) {
    config::Settings settings;
    settings.node = {.name = "server", .no_work = true};
    settings.node_timeout = 24h;
    settings.pools["a"].config = pool;
    return settings;
  }

  World world_;
  Invariants invariants_;
};

engine::Prospect known_kind(std::optional<Duration> life = {}) {
  return {.pools = {"a"}, .sample = engine::Sample{Cluster::offer("sample"), {}, life}};
}

TEST(Demand, IsOneNodeUntilItIsKnownWhatTheyAreLike) {
  Cluster cluster;
  EXPECT_EQ(cluster.wanted(), 0);
  cluster.submit({.count = 9, .zone = "east"});
  EXPECT_EQ(cluster.wanted(), 1);
  EXPECT_EQ(cluster.demand({.pools = {"a"}}), 0);
  EXPECT_EQ(cluster.demand({.pools = {"a"}, .labels = {{"zone", "east"}}}), 1);
  EXPECT_EQ(cluster.demand({.pools = {"a"}, .labels = {{"zone", "east"}}, .slots = 2}), 5);
  EXPECT_EQ(cluster.demand(known_kind()), 3);
}

TEST(Demand, GoesByTheScarcestResourceAndLeavesOutWhatCouldNotRun) {
  Cluster cluster;
  cluster.join("one");
  cluster.submit({.count = 8, .gpus = 1});
  EXPECT_EQ(cluster.wanted(), 4);
  cluster.submit({.count = 8, .gpus = 3});
  cluster.submit({.count = 8, .zone = "west"});
  EXPECT_EQ(cluster.wanted(), 4);
  EXPECT_EQ(cluster.demand(known_kind()), 3);
}

TEST(Demand, LeavesOutTasksThatWouldOutlastANewNode) {
  Cluster cluster;
  cluster.submit({.timeout = 5h});
  EXPECT_EQ(cluster.demand(known_kind(4h)), 0);
  EXPECT_EQ(cluster.demand(known_kind(6h)), 1);
}

TEST(Demand, StopsAtThePoolsSizeAndWhileItIsPaused) {
  v1::PoolConfig pool;
  pool.set_core(6);
  Cluster cluster(pool);
  cluster.submit({.count = 100});
  EXPECT_EQ(cluster.demand(known_kind()), 2);
  cluster.join("one");
  EXPECT_EQ(cluster.demand(known_kind()), 1);
  engine::set_paused(cluster.state(), cluster.state().pools.at("a"), true);
  EXPECT_EQ(cluster.demand(known_kind()), 0);
  EXPECT_EQ(cluster.wanted(), 1);
}

TEST(Demand, CountsOnlyWhatKeysWouldLetStart) {
  v1::PoolConfig pool;
  pool.set_key_limit(3);
  Cluster cluster(pool);
  cluster.submit({.count = 50, .key = "x"});
  EXPECT_EQ(cluster.demand(known_kind()), 1);
  cluster.submit({.count = 50, .key = "y"});
  EXPECT_EQ(cluster.demand(known_kind()), 2);
}

TEST(Demand, GoesToTheNextProspectOnceOneIsFull) {
  Cluster cluster;
  cluster.submit({.count = 12});
  std::vector prospects{known_kind(), known_kind(), known_kind()};
  prospects[0].most = 2;
  const std::vector<engine::Demand> demands = engine::demand_for(cluster.state(), prospects);
  EXPECT_EQ(demands[0].nodes, 2);
  EXPECT_EQ(demands[1].nodes, 1);
  EXPECT_EQ(demands[2].nodes, 0);
}

TEST(EndTimes, AShorterTaskPassesOneThatWouldOutlastTheNode) {
  Cluster cluster;
  cluster.join("one", 4h);
  const model::TaskId too_long = cluster.submit({.timeout = 4h});
  EXPECT_TRUE(cluster.runs(cluster.submit({.timeout = 3h + 40min})));
  EXPECT_TRUE(cluster.runs(cluster.submit({})));
  EXPECT_THAT(cluster.why(too_long), ::testing::HasSubstr("node one ends in 4h"));
  engine::set_end_time(cluster.state(), "one", cluster.state().wall_now + Duration(5h).count());
  cluster.pass({});
  EXPECT_TRUE(cluster.runs(too_long));
}

TEST(EndTimes, ATaskStopsKeepingResourcesIdleOnceItIsTooLate) {
  Cluster cluster;
  cluster.join("one", 4h);
  const model::TaskId first = cluster.submit({.gpus = 1});
  cluster.submit({.gpus = 2, .timeout = 3h});
  const model::TaskId small = cluster.submit({.gpus = 1});
  EXPECT_FALSE(cluster.runs(small));
  cluster.pass(2h);
  cluster.end(0, first);
  EXPECT_TRUE(cluster.runs(small));
}

TEST(EndTimes, RoundsATimeoutUpByASixteenthAtMost) {
  for (std::chrono::seconds timeout = 0s; timeout < 48h; timeout += 7s) {
    ASSERT_GE(engine::rounded_timeout(timeout), timeout);
    ASSERT_LE(engine::rounded_timeout(timeout), timeout + timeout / 16);
  }
}

}  // namespace
}  // namespace poold::testing
