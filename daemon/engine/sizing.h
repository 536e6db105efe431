#pragma once

#include "engine/state.h"

// sizing = "auto": gives each such pool the size that its Sizer chooses.
namespace poold::engine {

// For apply_config(). Sets or clears the pool's target, within its new bounds.
void configure_sizing(Pool& pool);
// For dispatch(). Readings begin when a pool that sizes itself has work.
void ask_for_readings(State& state, const Pool& pool);
// Call it at State::next_reading, which it clears once all those pools are idle and back at core.
void size_pools(State& state, const MachineReading& machine);

std::string_view size_reason(const Pool& pool);

}  // namespace poold::engine
