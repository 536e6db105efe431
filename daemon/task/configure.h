#pragma once

#include "poold/v1/daemon_service.pb.h"
#include "task/state.h"

// Puts the configuration file in force.
namespace poold::task {

// A pool's settings are applied where they are new or have changed since they last were, so that
// changes made through the API outlast a reload that does not concern them.
void apply_file_to_pools(State& state);

// Applies all of `settings` that can change while the daemon runs, or throws a Refusal or
// std::invalid_argument and changes nothing. For one thread at a time. Takes the lock.
v1::ReloadResponse reload(Engine& engine, config::Settings settings);

}  // namespace poold::task
