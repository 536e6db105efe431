#pragma once

#include "engine/simulation/simulation.h"

// The checks that are in neither the Invariants nor the Witness. They throw std::logic_error.
namespace poold::testing::simulation {

void check_hook_runs(Simulation& sim);
void check_unique_texts(Simulation& sim);
// At the end: no tick has made two tasks, and each task is counted. Returns how many there are.
std::size_t check_ticks(Simulation& sim);
// Just after a change of leader: both machines keep the stored attempts that they are running.
void check_commands_carry_on(Simulation& sim);
// When all has been left to finish.
void check_nothing_is_left(Simulation& sim);

}  // namespace poold::testing::simulation
