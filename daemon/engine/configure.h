#pragma once

#include "engine/state.h"

// Puts the configuration file in force.
namespace poold::engine {

// A pool's settings are applied where they are new or have changed since they last were, so that
// changes made through the API outlast a reload that does not concern them.
void apply_file_to_pools(State& state);

// Throws a Refusal, and then has changed nothing, if a pool or handler that would go is in use.
void apply_settings(State& state, std::shared_ptr<const config::Settings> settings);

}  // namespace poold::engine
