#include "service/capacity.h"

#include "engine/end_times.h"
#include "engine/fleet.h"
#include "service/driver.h"

namespace poold::service {

using engine::State;

std::vector<Demand> Capacity::demand_for(std::span<const Prospect> prospects) {
  return driver_.ask([&](const State& state) { return engine::demand_for(state, prospects); });
}

std::map<std::string, std::size_t> Capacity::wanted_nodes() {
  return driver_.ask([](const State& state) { return engine::wanted_nodes(state); });
}

bool Capacity::has_pool(const std::string& name) {
  return driver_.read([&](const State& state) { return state.pools.contains(name); });
}

std::optional<NodeActivity> Capacity::activity_of(const std::string& node) {
  return driver_.read([&](const State& state) -> std::optional<NodeActivity> {
    const auto found = state.nodes.find(node);
    if (found == state.nodes.end()) return {};
    const engine::Node& known = found->second;
    return NodeActivity{engine::state_of(known), known.running > 0, known.gained_room_at};
  });
}

std::optional<Sample> Capacity::sample_of(const std::string& node) {
  return driver_.ask([&](const State& state) -> std::optional<Sample> {
    const auto found = state.nodes.find(node);
    if (found == state.nodes.end()) return {};
    const engine::Node& known = found->second;
    return Sample{known.offer, known.facts, engine::time_left(state, known)};
  });
}

void Capacity::set_end_time(const std::string& node, std::optional<model::WallTime> end) {
  driver_.change([&](State& state) { engine::set_end_time(state, node, end); });
}

std::map<std::string, std::string> Capacity::stored_allocations() {
  return store_.records(store::RecordKind::kAllocation);
}

void Capacity::store_allocation(const std::string& name, std::optional<std::string> record) {
  driver_.change([&](State& state) {
    state.journal.note_record(store::RecordKind::kAllocation, name, std::move(record));
  });
}

}  // namespace poold::service
