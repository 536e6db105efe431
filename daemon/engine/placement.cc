#include "engine/placement.h"

#include "engine/earmarks.h"
#include "engine/end_times.h"
#include "engine/keys.h"
#include "engine/lanes.h"

namespace poold::engine {
namespace {

// How many nodes a task compares before it earmarks.
constexpr std::size_t kEarmarkChoices = 4;

// Calls `visit` with the nodes that have gained room after `since`, and have a slot for a task of
// the lane, until it returns true.
void visit_nodes(State& state, const Pool& pool, const Lane& lane, std::uint64_t since,
                 bool on_caller, std::predicate<Node&> auto visit) {
  const std::list<Node*>& nodes = state.nodes_with_room;
  for (auto next = nodes.begin(); next != nodes.end() && (*next)->gained_room_at > since;) {
    Node& node = **next++;
    if (!node.is_open() || !node.has_free_slot()) {
      unlist(state, node);
    } else if ((on_caller || has_slot_for(pool, node)) && would_take(state, pool, node, lane) &&
               visit(node)) {
      return;
    }
  }
}

// With or without room. Null if none would take a task of the lane.
Node* any_node_for(State& state, const Pool& pool, const Lane& lane) {
  if (would_take(state, pool, state.local, lane)) return &state.local;
  for (auto& [name, node] : state.nodes) {
    if (would_take(state, pool, node, lane)) return &node;
  }
  return nullptr;
}

Placement place_on(State& state, const Pool& pool, const Task& task, Node& node) {
  const Lane& lane = *task.lane;
  if (lane.needs.empty()) return {&node};
  const Inventory& inventory = node.inventory;
  if (inventory.lacking(lane.needs, inventory.free()) != 0) return {};
  const Inventory::Levels levels = levels_for(state, pool, task, node);
  if (inventory.lacking(lane.needs, levels) != 0) return {};
  return {&node, inventory.choose(lane.needs, levels, lane.warm_user)};
}

}  // namespace

const ServedPool* served_pool(const Pool& pool, const Node& node) {
  if (!node.is_remote) return node.works ? &pool.local : nullptr;
  const auto found = node.served_pools.find(pool.name);
  return found != node.served_pools.end() ? &found->second : nullptr;
}

ServedPool* served_pool(Pool& pool, Node& node) {
  return const_cast<ServedPool*>(served_pool(std::as_const(pool), std::as_const(node)));
}

Node& node_of(State& state, const Task& task) {
  const model::Attempt& attempt = task.progress().attempts.back();
  return attempt.is_remote ? state.nodes.at(attempt.node) : state.local;
}

bool would_take(const State& state, const Pool& pool, const Node& node, const Lane& lane) {
  const ServedPool* served = node.is_open() ? served_pool(pool, node) : nullptr;
  return served != nullptr && can_run(state, pool, node, lane) &&
         has_time_for(state, pool, node, lane) &&
         (served->declined.empty() || !served->declined.contains(model::runner_of(*lane.spec)));
}

bool has_slot_for(const Pool& pool, const Node& node) {
  return node.has_free_slot() && (node.is_remote || pool.running_locally < pool.local_limit);
}

Placement place_newcomer(State& state, const Pool& pool, const Task& task, bool on_caller) {
  const Lane& lane = *task.lane;
  const bool may_do_better = on_caller || !lane.is_ready || task.priority > lane.rank.priority;
  Placement placement;
  visit_nodes(state, pool, lane, may_do_better ? 0 : lane.checked_at, on_caller, [&](Node& node) {
    return static_cast<bool>(placement = place_on(state, pool, task, node));
  });
  return placement;
}

Placement place_front(State& state, Task& task) {
  Pool& pool = *task.pool();
  Lane& lane = *task.lane;
  Placement placement;
  bool has_news = lane.examined != task.id || lane.checked_at == 0;
  visit_nodes(state, pool, lane, lane.checked_at, /*on_caller=*/false, [&](Node& node) {
    has_news = true;
    return static_cast<bool>(placement = place_on(state, pool, task, node));
  });
  if (placement) return placement;

  note_that_it_waits(state, pool, lane);
  const bool needs_key = task.key != nullptr && limits_keys(pool);
  if (!has_news || (lane.needs.empty() && !needs_key)) return {};
  absl::InlinedVector<Node*, kEarmarkChoices> choices;
  visit_nodes(state, pool, lane, 0, /*on_caller=*/false, [&](Node& node) {
    choices.push_back(&node);
    return choices.size() == kEarmarkChoices;
  });
  // Without an earmark, the task would start only if its key and a slot were free at the same time.
  if (choices.empty() && needs_key && !lane.is_earmarked) {
    if (Node* node = any_node_for(state, pool, lane)) choices.push_back(node);
  }
  earmark(state, task, choices);
  return {};
}

bool may_fit_by_now(const State& state, const Lane& lane) {
  for (const Node* node : state.nodes_with_room) {
    if (node->gained_room_at <= lane.checked_at) break;
    if (node->inventory.lacking(lane.needs, node->inventory.free()) == 0) return true;
  }
  return false;
}

void note_that_it_waits(State& state, Pool& pool, Lane& lane) {
  lane.checked_at = state.room_clock;
  lane.examined = lane.rank.id;
  state.touch_on_room(pool);
}

void occupy(const Task& task, Node& node) {
  ++node.running;
  task.pool()->running_locally += !node.is_remote && !task.on_caller;
  const model::Grants& grants = task.progress().attempts.back().grants;
  if (grants.empty()) return;
  node.inventory.take(grants, task.lane->warm_user);
  node.holders.insert(&task);
}

void vacate(State& state, const Task& task, Node& node) {
  note_node_change(state, &node);
  if (--node.running == 0 && !node.is_open()) state.has_fleet_changed = true;
  task.pool()->running_locally -= !node.is_remote && !task.on_caller;
  if (const model::Grants& grants = task.progress().attempts.back().grants; !grants.empty()) {
    node.inventory.give_back(grants);
    node.holders.erase(&task);
  }
  gain_room(state, node);
}

void gain_room(State& state, Node& node) {
  node.gained_room_at = ++state.room_clock;
  std::list<Node*>& nodes = state.nodes_with_room;
  if (node.listing) {
    nodes.splice(nodes.begin(), nodes, *node.listing);
  } else {
    node.listing = nodes.insert(nodes.begin(), &node);
  }
  if (state.pools_lacking_room.empty()) return;
  // So pools take turns at a node's slots.
  std::ranges::sort(state.pools_lacking_room, {}, &Pool::latest_start);
  for (Pool* pool : state.pools_lacking_room) {
    pool->lacks_room = false;
    state.touch(*pool);
  }
  state.pools_lacking_room.clear();
}

void unlist(State& state, Node& node) {
  if (node.listing) state.nodes_with_room.erase(*std::exchange(node.listing, std::nullopt));
}

}  // namespace poold::engine
