#include "engine/rolls.h"

#include "engine/fleet.h"
#include "model/refusal.h"

namespace poold::engine {
namespace {

bool offers_handler(const Node& node, const std::string& handler) {
  return std::ranges::count(node.offer.handlers(), handler) > 0;
}

// Empty if it can be asked.
std::string why_no_roll(const State& state, const Node& node, const std::string& handler) {
  if (!node.is_remote) {
    return config::has_workers(*state.settings, handler) ? "" : model::kPluginCannotRoll;
  }
  if (node.link)
    return node.link->can_roll ? "" : "its poold is too old to roll; reload it instead";
  return node.absence == v1::NODE_STATE_LOST
             ? "it is lost, and may come back with old workers; remove it if it is gone for good"
             : "it is unreachable";
}

void count_down(State& state, const RollPtr& roll) {
  if (--roll->nodes_awaited > 0) return;
  roll->is_done = true;
  state.wake(roll);
}

}  // namespace

void begin_roll(State& state, const std::string& handler, const RollPtr& roll) {
  if (config::is_built_in(handler)) {
    model::refuse(v1::ERROR_REASON_INVALID_REQUEST, "{} is built in, and has no warm workers",
                  handler);
  }
  // Above any id of an earlier server, whose roll a node may still answer.
  const std::uint64_t id = std::max<std::uint64_t>(state.latest_roll + 1, state.wall_now);
  bool is_known = state.settings->handlers.contains(handler);
  roll->nodes_awaited = 1;  // This function, so that a roll of no node ends too.
  for_each_node(state, [&](Node& node) {
    if (!offers_handler(node, handler)) return;
    is_known = true;
    // Neither a stopped node nor a former leader has any warm worker.
    if (node.is_remote && (node.absence == v1::NODE_STATE_STOPPED || node.offer.server())) return;
    if (!(roll->failures[node.name()] = why_no_roll(state, node, handler)).empty()) return;
    ++roll->nodes_awaited;
    node.rolls[id] = roll;
    state.send(node, model::order::Roll{id, handler});
  });
  if (!is_known) {
    model::refuse(v1::ERROR_REASON_NOT_FOUND, "there is no handler named '{}'", handler);
  }
  state.latest_roll = id;
  count_down(state, roll);
}

void on_report(State& state, const model::report::Rolled& rolled, Node& node) {
  const auto entry = node.rolls.extract(rolled.id);
  if (!entry) return;
  entry.mapped()->failures[node.name()] = rolled.failure;
  count_down(state, entry.mapped());
}

void fail_rolls(State& state, Node& node) {
  while (!node.rolls.empty()) {
    on_report(state, {node.rolls.begin()->first, "its connection was lost during the roll"}, node);
  }
}

}  // namespace poold::engine
