#pragma once

#include <memory>

#include "task/state.h"

namespace poold::task {

// Fills a new engine from the store and the configuration, and picks up the commands that the
// keeper has run in the meantime.
void recover(Engine& engine, std::shared_ptr<const Setup> setup);

// Lets the pools start tasks.
void begin_serving(State& state);

}  // namespace poold::task
