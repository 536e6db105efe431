#include "engine/simulation/checks.h"

#include "engine/fleet.h"

namespace poold::testing::simulation {
namespace {

void check_deliveries(Simulation& sim) {
  for (const auto& [name, hook] : sim.world.settings->hooks) {
    for (const auto& [id, row] : sim.world.store.rows) {
      expect(!hook.on.contains(row.state) || sim.delivered.contains(id),
             "task {} never reached the hook", id);
    }
  }
}

void check_final_failures_are_not_retried(Simulation& sim) {
  for (const auto& [id, row] : sim.world.store.rows) {
    v1::TaskSpec spec;
    const engine::TaskPtr task = engine::task_from_row(row, spec);
    const auto& attempts = task->progress().attempts;
    for (std::size_t i = 0; i + 1 < attempts.size(); ++i) {
      const model::Outcome& outcome = attempts[i].outcome;
      const bool is_final_failure = outcome.reason == kReasonOfPermanentFailure ||
                                    (outcome.exit_code && !spec.no_retry_on().empty());
      expect(outcome.state != v1::TASK_STATE_FAILED || !is_final_failure,
             "task {} was retried after a failure that forbids it", id);
    }
  }
}

}  // namespace

void check_hook_runs(Simulation& sim) {
  for (const engine::HookRun& run : sim.state().hooks.to_run) {
    const engine::TaskPtr task = sim.world.find(run.task);
    expect(task && is_final(task->state) &&
               (task->durable ? sim.world.store.rows.contains(run.task)
                              : run.task < sim.world.store.next_id()),
           "a hook is told of task {}, which has not ended or is not stored", run.task);
  }
}

void check_unique_texts(Simulation& sim) {
  std::set<std::pair<std::uint64_t, std::string>> taken;
  for (const engine::TaskTable* table : {&sim.state().durable_tasks, &sim.state().volatile_tasks}) {
    for (const auto& [id, task] : *table) {
      if (is_final(task->state) || task->withdrawn) continue;
      v1::TaskSpec spec;
      task->spec().unpack(spec, /*with_data=*/false);
      expect(spec.unique().empty() || taken.emplace(task->spec().owner().id, spec.unique()).second,
             "task {} shares its unique text", id);
    }
  }
}

std::size_t check_ticks(Simulation& sim) {
  std::size_t tasks = 0;
  for (const auto& [id, row] : sim.world.store.rows) {
    tasks += Witness::name_of(sim.world.find(id)->spec()) == Witness::kScheduled;
  }
  const v1::Schedule& schedule = sim.state().schedules.by_name.at(kSchedule).record.schedule();
  expect(std::cmp_less_equal(tasks, (sim.world.now - sim.start) / 1min), "a tick made two tasks");
  expect(tasks == schedule.run_count(), "the schedule made {} tasks and counts {}", tasks,
         schedule.run_count());
  return tasks;
}

void check_commands_carry_on(Simulation& sim) {
  const auto check = [&](model::AttemptId id, const std::string& machine, bool is_remote) {
    const std::optional<store::TaskRow> row = sim.world.store.task(id.task);
    if (!row || row->state != v1::TASK_STATE_RUNNING) return;
    v1::TaskSpec spec;
    const engine::TaskPtr stored = engine::task_from_row(*row, spec);
    if (stored->latest_attempt() != id || stored->progress().attempts.back().node != machine)
      return;
    const auto running = sim.state().running.find(id.task);
    expect(running != sim.state().running.end() && running->second->latest_attempt() == id &&
               running->second->progress().attempts.back().is_remote == is_remote,
           "the new leader has lost task {}, which runs on {}", id.task, machine);
  };
  const FakeRemote& standby = sim.world.remotes.front();
  for (const auto& [id, attempt] : standby.running)
    check(id, standby.offer().name(), /*is_remote=*/true);
  for (const auto& [id, attempt] : sim.world.node.running)
    check(id, sim.state().local.name(), /*is_remote=*/false);
}

void check_nothing_is_left(Simulation& sim) {
  sim.witness.check_all_have_ended(sim.world);
  check_deliveries(sim);
  check_final_failures_are_not_retried(sim);
  expect(std::ranges::all_of(sim.rolls, [](const auto& roll) { return roll->is_done.load(); }),
         "a roll never ends");
  expect(sim.state().durable_tasks.empty() && sim.state().history.pins.empty() &&
             sim.state().claims.empty() && sim.state().task_timers.empty() &&
             sim.state().sweeps.empty() &&
             sim.state().unfinished_bytes + sim.state().unread_bytes + sim.state().on_caller == 0,
         "something is left over in memory");
  expect(sim.state().earmarks.empty() && sim.state().key_count + sim.state().shape_count == 0,
         "an earmark, a key or a shape is left over");
  engine::for_each_node(sim.state(), [](const engine::Node& node) {
    expect(node.running == 0 && node.inventory.free() == node.inventory.total(),
           "{} is still taken", node.name());
  });
  expect(sim.world.node.held().empty() &&
             std::ranges::none_of(sim.world.remotes, &FakeRemote::holds_anything),
         "a node still holds an attempt");
}

}  // namespace poold::testing::simulation
