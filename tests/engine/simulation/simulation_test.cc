// Drives the real engine through seeded histories of submissions, cancels, edits, resizes, reloads,
// rolls, ticks, hooks, refused commits, crashes, changes of leader and lost nodes, with the store
// and the nodes answering late and in any order.

#include <gtest/gtest.h>
#include <spdlog/spdlog.h>

#include "common/posix.h"
#include "engine/end_times.h"
#include "engine/explain.h"
#include "engine/follower.h"
#include "engine/pools.h"
#include "engine/schedules.h"
#include "engine/simulation/checks.h"
#include "engine/simulation/moves.h"

namespace poold::testing::simulation {
namespace {

constexpr int kSteps = 1250;

struct Move {
  double weight;
  void (*make)(Simulation&);
};

const std::vector<Move> kMoves{
    {5, &submit},
    {0.3, &hang_up},
    {0.7, &cancel},
    {2, &edit},
    {0.7, &resize},
    {3, &read_the_machine},
    {0.3, &reload},
    {1, &remove_a_node},
    {0.7, &pause_or_resume},
    {2, &shut_down_or_revive},
    {1, &break_or_mend_handler},
    {0.5, &roll},
    {4, &end_a_hook_run},
    {18, &obey_orders},
    {20, &end_an_attempt},
    {5, &report_progress},
    {16, &deliver_reports},
    {25, &work_on_a_node},
    {2, &trouble_a_node},
    {1, &move_an_end_time},
    {14, &begin_commit},
    {14, &end_commit},
    {7, &pass_time},
    {0.3, &pass_to_next_tick},
    {0.5, &crash},
    {0.7, &change_leader},
};

bool are_nodes_back(Simulation& sim) {
  return std::ranges::all_of(sim.world.remotes, &FakeRemote::is_connected);
}

bool is_hook_owed(Simulation& sim) {
  return std::ranges::any_of(sim.state().hooks.by_name,
                             [](const auto& entry) { return !entry.second.backlog.empty(); });
}

std::string what_is_left(Simulation& sim) {
  std::string text;
  for (const engine::TaskTable* table : {&sim.state().durable_tasks, &sim.state().volatile_tasks}) {
    for (const auto& [id, task] : *table) {
      if (!is_final(task->state)) text += explain(sim.state(), *task).explanation() + ". ";
    }
  }
  return text;
}

void let_all_finish(Simulation& sim) {
  engine::set_paused(sim.state(), sim.state().schedules.by_name.at(kSchedule), /*is_paused=*/true);
  for (int round = 0; round < 5 || sim.state().unfinished_count > 0 || !sim.clients.empty() ||
                      !are_nodes_back(sim) || is_hook_owed(sim);
       ++round) {
    if (round == 5000)
      expect(false, "{} calls and these never end: {}", sim.clients.size(), what_is_left(sim));
    for (auto& [name, pool] : sim.state().pools) {
      ignoring_refusal([&, &pool = pool] { engine::create_pool(sim.state(), pool.name, {}); });
      if (pool.paused) engine::set_paused(sim.state(), pool, false);
      sim.world.node.set_broken(name, "warm", false);
    }
    if (sim.changes.empty()) release_all(sim);
    end_an_attempt(sim);
    set_drained(sim, sim.state().local.name(), false);
    for (FakeRemote& remote : sim.world.remotes) {
      serve_pools(sim, remote, kPools.size());
      remote.is_connected() ? remote.heartbeat(sim.state()) : join(sim, remote);
      set_drained(sim, remote.offer().name(), false);
      engine::set_end_time(sim.state(), remote.offer().name(), std::nullopt);
      end_an_attempt_on(sim, remote);
    }
    sim.world.pass(100ms);
    for (sim.world.settle(); !sim.state().hooks.to_run.empty(); sim.world.settle()) {
      end_hook_runs(sim, "");
      sim.world.step();
    }
    read_news(sim);
  }
  sim.world.pass(1s);
  sim.world.settle();
}

// How often the histories have reached what the checks are about.
struct Coverage {
  std::size_t runs = 0;
  std::size_t ticks = 0;
  std::size_t steps_with_progress = 0;
  std::size_t steps_with_work_on_standby = 0;
};

bool shows_progress(const engine::State& state) {
  return std::ranges::any_of(
      state.running, [](const auto& entry) { return entry.second->progress().of_call != nullptr; });
}

void run(Simulation& sim, int steps, bool is_followed, Coverage& coverage) {
  std::discrete_distribution<std::size_t> choose(kMoves.size(), 0, kMoves.size(), [](double at) {
    return kMoves[static_cast<std::size_t>(at)].weight;
  });
  for (Follower follower; steps > 0; --steps) {
    kMoves[choose(sim.random)].make(sim);
    sim.world.step();
    read_news(sim);
    sim.invariants.check(sim.world);
    check_hook_runs(sim);
    if (is_followed) follower.check(sim.state());
    coverage.steps_with_progress += shows_progress(sim.state());
    coverage.steps_with_work_on_standby +=
        sim.has_standby && !sim.world.remotes.front().running.empty();
  }
  let_all_finish(sim);
  check_nothing_is_left(sim);
  coverage.runs += sim.witness.runs();
  coverage.ticks += check_ticks(sim);
}

TEST(Simulation, KeepsTheInvariants) {
  constexpr std::uint32_t kFewestSeedsForCoverage = 30;
  const std::uint32_t seeds = parse_count(environment_or("POOLD_SIMULATION_SEEDS", "200"));
  spdlog::set_level(spdlog::level::err);
  Coverage coverage;
  const std::uint32_t first = parse_count(environment_or("POOLD_SIMULATION_FIRST_SEED", "0"));
  for (unsigned seed = first; seed < first + seeds; ++seed) {
    Simulation sim(seed);
    ASSERT_NO_THROW(run(sim, kSteps, /*is_followed=*/seed % 5 == 0, coverage)) << "seed " << seed;
  }
  if (seeds < kFewestSeedsForCoverage) return;  // A seed is being replayed.
  EXPECT_GT(coverage.runs, seeds * kSteps / 40) << "the histories are too idle to show anything";
  EXPECT_GT(coverage.ticks, seeds / 2);
  EXPECT_GT(coverage.steps_with_progress, seeds);
  EXPECT_GT(coverage.steps_with_work_on_standby, seeds);
}

// A node comes back with an attempt that was given up, and without two starts that it was sent.
TEST(Simulation, KeepsThemInAHistoryThatOnceOverfilledANode) {
  spdlog::set_level(spdlog::level::err);
  Simulation sim(5657);
  Coverage coverage;
  EXPECT_NO_THROW(run(sim, kSteps, /*is_followed=*/false, coverage));
}

}  // namespace
}  // namespace poold::testing::simulation
