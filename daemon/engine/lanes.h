#pragma once

#include <optional>

#include "engine/state.h"

// Sorts a pool's tasks into lanes, and knows which nodes could ever run each.
namespace poold::engine {

// It lasts at least until the pool's next call of this.
Lane& lane_for(const State& state, Pool& pool, const model::Spec& spec);
void join_lane(State& state, Pool& pool, Task& task);
void leave_lane(State& state, Pool& pool, Task& task);
// After a change of the settings, the pool or the fleet.
void refresh_lanes(State& state, Pool& pool);

// Why the pool, as it is configured now, must not run such a task on that node.
std::optional<v1::Error> why_not_runnable(const State& state, const Pool& pool,
                                          const model::Spec::Shared& spec, const Node& node);
// Which label or resource the node would lack even if it were idle, after "has". Empty if none.
std::string missing_from(const State& state, const Node& node, const Lane& lane);
// Both together, for a node that serves the pool.
bool can_run(const State& state, const Pool& pool, const Node& node, const Lane& lane);

// How far an idle node is from being able to run a lane's tasks. The lesser is nearer.
struct Gap {
  bool is_unfit = false;  // See why_not_runnable().
  std::ptrdiff_t labels = 0;
  double resources = 0;  // The fractions that it lacks, added up.

  auto operator<=>(const Gap&) const = default;  // NOLINT(modernize-use-nullptr)
};

Gap gap_of(const State& state, const Pool& pool, const Node& node, const Lane& lane);

// On this machine.
bool uses_warm_worker(const State& state, const model::Spec::Shared& spec);

}  // namespace poold::engine
