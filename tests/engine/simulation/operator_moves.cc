#include "engine/configure.h"
#include "engine/end_times.h"
#include "engine/fleet.h"
#include "engine/pools.h"
#include "engine/rolls.h"
#include "engine/shutdown.h"
#include "engine/simulation/moves.h"
#include "engine/sizing.h"

namespace poold::testing::simulation {

void resize(Simulation& sim) {
  v1::PoolConfig changes;
  changes.set_core(sim.below(4));
  changes.set_max(changes.core() + sim.below(3));
  changes.set_queue(sim.one_in(4) ? sim.below(2) : 12);
  changes.set_policy(static_cast<v1::Policy>(1 + sim.below(4)));
  changes.set_growth(sim.one_in(3) ? v1::GROWTH_THREADS_FIRST : v1::GROWTH_QUEUE_FIRST);
  set_time(changes.mutable_keep_alive(), 30ms);
  changes.set_fair_share(sim.scene != Scene::kPlain && sim.one_in(2));
  changes.set_sizing(sim.one_in(4) ? v1::SIZING_AUTO : v1::SIZING_FIXED);
  ignoring_refusal([&] { engine::update_pool(sim.state(), sim.any_pool(), changes); });
}

// Sooner than the driver would, so that a size changes within a short history.
void read_the_machine(Simulation& sim) {
  if (!sim.state().next_reading) return;
  engine::size_pools(sim.state(), {.seconds = 1,
                                   .cpus = 4,
                                   .cpu_use = sim.one_in(3) ? 1 : 0.1,
                                   .memory = 100,
                                   .available_memory = sim.one_in(8) ? 1.0 : 80.0});
}

void reload(Simulation& sim) {
  const auto next = std::make_shared<config::Settings>(*sim.world.settings);
  v1::PoolConfig& pool = next->pools.at(sim.any_pool().name).config;
  pool.set_core(1 + sim.below(3));
  pool.set_queue(8 + sim.below(5));
  ignoring_refusal([&] {
    engine::apply_settings(sim.state(), next);
    sim.world.settings = next;
  });
}

void remove_a_node(Simulation& sim) {
  if (sim.world.remotes.empty()) return;
  const std::string& name = sim.any_remote().offer().name();
  ignoring_refusal([&] { engine::remove_node(sim.state(), find_node(sim.state(), name)); });
}

void pause_or_resume(Simulation& sim) {
  ignoring_refusal([&] { engine::set_paused(sim.state(), sim.any_pool(), sim.one_in(4)); });
}

void shut_down_or_revive(Simulation& sim) {
  engine::Pool& pool = sim.any_pool();
  if (!sim.one_in(8))
    return ignoring_refusal([&] { engine::create_pool(sim.state(), pool.name, {}); });
  if (sim.one_in(2)) return engine::shut_down(sim.state(), std::array{&pool});
  engine::shut_down_now(sim.state(), std::array{&pool}, std::make_shared<engine::Sweep>());
}

void roll(Simulation& sim) {
  sim.rolls.push_back(std::make_shared<engine::Roll>());
  engine::begin_roll(sim.state(), "warm", sim.rolls.back());
}

// Only for an idle node, so that whatever runs there has started under its end time.
void move_an_end_time(Simulation& sim) {
  if (sim.scene != Scene::kFleet) return;
  const std::string& name = sim.any_remote().offer().name();
  const auto found = sim.state().nodes.find(name);
  if (found == sim.state().nodes.end() || found->second.running > 0 || sim.one_in(2)) {
    return engine::set_end_time(sim.state(), name, std::nullopt);
  }
  engine::set_end_time(sim.state(), name,
                       sim.state().wall_now + Duration(10ms * sim.below(150)).count());
}

void set_drained(Simulation& sim, const std::string& name, bool is_drained) {
  ignoring_refusal(
      [&] { engine::set_drained(sim.state(), find_node(sim.state(), name), is_drained); });
}

}  // namespace poold::testing::simulation
