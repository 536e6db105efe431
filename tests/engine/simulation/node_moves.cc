#include "engine/simulation/moves.h"

namespace poold::testing::simulation {

void work_on_a_node(Simulation& sim) {
  if (sim.world.remotes.empty()) return;
  FakeRemote& remote = sim.any_remote();
  if (!remote.is_connected() && sim.one_in(6)) join(sim, remote);
  if (sim.one_in(3)) remote.heartbeat(sim.state());
  for (unsigned left = sim.below(8); left > 0 && remote.obey_an_order(sim.world.now);) --left;
  if (!remote.running.empty() && sim.one_in(3)) remote.report_progress(sim.any_of(remote.running));
  if (sim.one_in(3)) end_an_attempt_on(sim, remote);
  for (unsigned left = sim.below(3); left > 0 && remote.deliver_a_report(sim.state());) --left;
}

void trouble_a_node(Simulation& sim) {
  if (sim.world.remotes.empty()) return;
  FakeRemote& remote = sim.any_remote();
  switch (sim.below(8)) {
    case 0: return remote.hang_up();
    case 1: return remote.hang_up(&sim.state());
    case 2: return remote.restart_server();
    case 3: return remote.reboot();
    case 4: return sim.world.pass(1100ms);
    case 5:
      return set_drained(sim, sim.one_in(3) ? sim.state().local.name() : remote.offer().name(),
                         sim.one_in(3));
    case 6: return serve_pools(sim, remote, 1 + sim.below(kPools.size()));
    default:
      for (FakeRemote& other : sim.world.remotes) other.heartbeat(sim.state());
      sim.world.pass(1100ms);
  }
}

void end_an_attempt_on(Simulation& sim, FakeRemote& remote) {
  if (remote.running.empty()) return;
  const model::AttemptId id = sim.any_of(remote.running);
  const Failure failure = sim.any_failure();
  remote.end(id, sim.one_in(6) ? v1::TASK_STATE_FAILED : v1::TASK_STATE_SUCCEEDED, failure);
}

// Attempts that the node never got may go back to a queue that is full.
void join(Simulation& sim, FakeRemote& remote) {
  sim.invariants.allow_excess();
  remote.join(sim.state());
}

void serve_pools(Simulation& sim, FakeRemote& remote, std::size_t count) {
  if (remote.offer().server() || std::cmp_equal(remote.offer().pools_size(), count)) return;
  v1::Node offer = remote.offer();
  offer.mutable_pools()->Assign(kPools.begin(), kPools.begin() + count);
  remote.reload(offer);
  join(sim, remote);
}

}  // namespace poold::testing::simulation
