#pragma once

#include "engine/simulation/simulation.h"

// The checks that are in neither the Invariants nor the Witness. They throw std::logic_error.
namespace poold::testing::simulation {

void check_hook_runs(Simulation& sim);
void check_unique_texts(Simulation& sim);
// When all has been left to finish.
void check_nothing_is_left(Simulation& sim);

}  // namespace poold::testing::simulation
