#include "engine/simulation/simulation.h"

#include "config/schedule_rules.h"

namespace poold::testing::simulation {
namespace {

config::ScheduleSettings each_minute() {
  v1::ScheduleSpec spec;
  spec.set_cron("* * * * *");
  spec.mutable_task()->set_pool("disk");
  spec.mutable_task()->mutable_command()->add_argv("true");
  spec.mutable_task()->mutable_command()->set_input(Witness::kScheduled);
  config::complete_schedule(kSchedule, spec);
  return {spec, cron::Timetable(spec.cron(), "UTC")};
}

config::Settings simulated_settings(Scene scene, bool shares_store) {
  config::Settings settings;
  if (shares_store) settings.store.url = "postgresql://";
  settings.node.name = "server";
  settings.node.resources = {{kCpus, {4 * kWhole}}, {kGpus, {2 * kWhole, {"0", "1"}}}};
  settings.node_timeout = 300ms;
  settings.kill_grace = 2ms;
  for (const std::string name : kPools) {
    v1::PoolConfig& pool = settings.pools[name].config;
    pool.set_core(2);
    pool.set_queue(12);
    pool.set_durable(name != "memory");
    pool.set_start_ahead(name == "ahead" ? 3 : 0);
    if (scene == Scene::kPlain) continue;
    pool.set_key_limit(name == "disk" ? 2 : 1);
    pool.mutable_key_rate()->set_count(name == "ahead" ? 0 : 3);
    set_time(pool.mutable_key_rate()->mutable_period(), 40ms);
    pool.set_key_queue(5);
    pool.set_owner_quota(10);
  }
  settings.handlers["warm"].worker = {"worker"};
  if (scene != Scene::kPlain) {
    settings.hooks["page"] = {
        .run = {"page"}, .on = {v1::TASK_STATE_FAILED, v1::TASK_STATE_CANCELLED}, .retries = 1000};
  }
  settings.schedules.emplace(kSchedule, each_minute());
  settings.retention.max_memory_tasks = 5;
  return settings;
}

}  // namespace

// A slow pace makes the same few tasks take several slices.
Simulation::Simulation(unsigned seed)
    : random(seed),
      scene(static_cast<Scene>(seed % 3)),
      has_standby(seed % 7 < 3),
      world(simulated_settings(scene, has_standby),
            seed % 2 == 0 ? engine::Pace{} : engine::Pace{4, {2, 3, 2}}, on_begin) {
  if (has_standby) {
    v1::Node offer = model::offer_of(*world.settings);
    offer.set_name("other-server");
    offer.set_server(true);
    offer.set_slots(64);  // More than a leader ever runs.
    offer.mutable_pools()->Add(kPools.begin(), kPools.end());
    world.remotes.emplace_back(offer, 3 << 20, on_begin).join(state());
  }
  for (unsigned number = 1; scene == Scene::kFleet && number <= 2; ++number) {
    v1::Node offer = model::offer_of(*world.settings);
    offer.set_name(fmt::format("node-{}", number));
    offer.set_slots(number + 1);
    offer.mutable_pools()->Add(kPools.begin(), kPools.end());
    (*offer.mutable_labels())["kind"] = "remote";
    world.remotes.emplace_back(offer, number << 20, on_begin).join(state());
  }
  world.step();
}

}  // namespace poold::testing::simulation
