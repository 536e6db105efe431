#include "engine/end_times.h"

#include <bit>

#include "engine/placement.h"

namespace poold::engine {

void set_end_time(State& state, const std::string& node, std::optional<model::WallTime> end) {
  if (end) {
    state.node_end_times[node] = *end;
  } else {
    state.node_end_times.erase(node);
  }
  if (const auto found = state.nodes.find(node); found != state.nodes.end()) {
    gain_room(state, found->second);
    state.has_fleet_changed = true;
  }
}

std::chrono::seconds rounded_timeout(Duration timeout) {
  constexpr std::uint64_t kStepsPerDoubling = 16;
  const std::uint64_t seconds = std::chrono::ceil<std::chrono::seconds>(timeout).count();
  const std::uint64_t step =
      std::max<std::uint64_t>(std::bit_floor(seconds) / kStepsPerDoubling, 1);
  return std::chrono::seconds((seconds + step - 1) / step * step);
}

Duration time_needed(const State& state, const Pool& pool, const Lane& lane) {
  const auto& own = lane.spec->options.timeout;
  const Duration timeout =
      own ? Duration(rounded_timeout(*own)) : pool.profile->timeout_for(*lane.spec);
  return timeout + state.settings->kill_grace;
}

std::optional<Duration> time_left(const State& state, const Node& node) {
  if (!node.is_remote) return {};
  const auto found = state.node_end_times.find(node.name());
  if (found == state.node_end_times.end()) return {};
  return Duration(found->second - state.wall_now);
}

bool has_time_for(const State& state, const Pool& pool, const Node& node, const Lane& lane) {
  const std::optional<Duration> left = time_left(state, node);
  return !left || *left >= time_needed(state, pool, lane);
}

}  // namespace poold::engine
