#pragma once

#include "engine/simulation/simulation.h"

namespace poold::testing::simulation {

// What submitters do. In client_moves.cc.
void submit(Simulation& sim);
void hang_up(Simulation& sim);
void cancel(Simulation& sim);
void edit(Simulation& sim);
void release_all(Simulation& sim);
void read_news(Simulation& sim);

// What an operator does. In operator_moves.cc.
void resize(Simulation& sim);
void read_the_machine(Simulation& sim);
void reload(Simulation& sim);
void remove_a_node(Simulation& sim);
void pause_or_resume(Simulation& sim);
void shut_down_or_revive(Simulation& sim);
void roll(Simulation& sim);
void move_an_end_time(Simulation& sim);
void set_drained(Simulation& sim, const std::string& name, bool is_drained);

// What happens on the server's machine and in its store. In server_moves.cc.
void break_or_mend_handler(Simulation& sim);
void end_a_hook_run(Simulation& sim);
void end_hook_runs(Simulation& sim, const std::string& failure);
void obey_orders(Simulation& sim);
void end_an_attempt(Simulation& sim);
void report_progress(Simulation& sim);
void deliver_reports(Simulation& sim);
void begin_commit(Simulation& sim);
void end_commit(Simulation& sim);
void pass_time(Simulation& sim);
void pass_to_next_tick(Simulation& sim);
void crash(Simulation& sim);
void change_leader(Simulation& sim);

// What happens on remote nodes. In node_moves.cc.
void work_on_a_node(Simulation& sim);
void trouble_a_node(Simulation& sim);
void end_an_attempt_on(Simulation& sim, FakeRemote& remote);
void join(Simulation& sim, FakeRemote& remote);
void serve_pools(Simulation& sim, FakeRemote& remote, std::size_t count);

}  // namespace poold::testing::simulation
