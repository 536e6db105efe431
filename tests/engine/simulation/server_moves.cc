#include "engine/attempts.h"
#include "engine/fleet.h"
#include "engine/hooks.h"
#include "engine/simulation/checks.h"
#include "engine/simulation/moves.h"

namespace poold::testing::simulation {

using CommitOutcome = store::CommitResult::Outcome;

namespace {

void end_server(Simulation& sim) {
  if (sim.world.commit && sim.one_in(2)) sim.world.store.commit(sim.world.commit->changes);
  sim.one_in(3) ? sim.world.node.lose_power() : sim.world.node.lose_server();
  sim.witness.forget_unstored_ends(sim.world);
  sim.clients.clear();
  sim.changes.clear();
  sim.rolls.clear();
  sim.invariants.allow_excess();
}

}  // namespace

void break_or_mend_handler(Simulation& sim) {
  sim.world.node.set_broken(sim.any_pool().name, "warm", sim.one_in(4));
}

void end_a_hook_run(Simulation& sim) { end_hook_runs(sim, sim.one_in(8) ? "a fault" : ""); }

void end_hook_runs(Simulation& sim, const std::string& failure) {
  for (const engine::HookRun& run : std::exchange(sim.state().hooks.to_run, {})) {
    if (failure.empty()) sim.delivered.insert(run.task);
    engine::on_hook_ended(sim.state(), run, failure);
  }
}

void obey_orders(Simulation& sim) {
  for (unsigned left = 1 + sim.below(20); left > 0 && sim.world.node.obey_an_order();) --left;
}

void end_an_attempt(Simulation& sim) {
  if (sim.world.node.running.empty()) return;
  const model::AttemptId id = sim.any_of(sim.world.node.running);
  const Failure failure = sim.any_failure();
  sim.world.node.end(id, sim.one_in(6) ? v1::TASK_STATE_FAILED : v1::TASK_STATE_SUCCEEDED,
                     sim.world.now, 1ms, failure);
}

void report_progress(Simulation& sim) {
  FakeNode& node = sim.world.node;
  if (!node.running.empty()) node.report_progress(sim.any_of(node.running));
}

void deliver_reports(Simulation& sim) {
  const auto declines = [](const model::Report& report) {
    return std::holds_alternative<model::report::Declined>(report);
  };
  if (std::ranges::any_of(sim.world.node.reports, declines)) sim.invariants.allow_excess();
  sim.world.deliver_reports(1 + sim.below(6));
}

void begin_commit(Simulation& sim) { sim.world.begin_commit(); }

void end_commit(Simulation& sim) {
  const auto is_unfit = [&](const auto& start) {
    const engine::Task& task = *start.task;
    if (task.state != v1::TASK_STATE_RUNNING) return false;
    const engine::Node& node = node_of(sim.state(), task);
    return node.is_remote &&
           (!node.link || node.cleared_after || served_pool(*task.pool(), node) == nullptr ||
            task.progress().attempts.back().keeper_id != holder_on(node, task));
  };
  if (std::ranges::any_of(sim.state().after_commit.starts, is_unfit)) sim.invariants.allow_excess();
  sim.world.end_commit(sim.one_in(40)   ? CommitOutcome::kRefused
                       : sim.one_in(40) ? CommitOutcome::kUnknown
                                        : CommitOutcome::kCommitted);
}

void pass_time(Simulation& sim) { sim.world.pass(sim.one_in(12) ? 260ms : 3ms); }

void pass_to_next_tick(Simulation& sim) {
  sim.world.pass(1min - sim.world.now.time_since_epoch() % 1min);
}

// A fenced server exits, so that is a crash too.
void crash(Simulation& sim) {
  end_server(sim);
  sim.world.start_server();
}

void change_leader(Simulation& sim) {
  if (!sim.has_standby) return;
  end_server(sim);
  sim.world.trade_places(sim.world.remotes.front());
  sim.world.start_server();
  check_commands_carry_on(sim);
}

}  // namespace poold::testing::simulation
