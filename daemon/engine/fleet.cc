#include "engine/fleet.h"

#include "config/pool_rules.h"
#include "engine/lanes.h"
#include "engine/reservations.h"
#include "engine/shares.h"
#include "model/refusal.h"
#include "store/records.pb.h"

namespace poold::engine {
namespace {

std::size_t local_cpus(const State& state) {
  const auto& resources = state.settings->node.resources;
  const auto cpus = resources.find(kCpus);
  return cpus != resources.end() ? std::max<Amount>((cpus->second.amount + kWhole - 1) / kWhole, 1)
                                 : config::usable_cpus();
}

// Nothing if the pool is to have the size that its settings say.
std::optional<std::size_t> size_of(const State& state, const Pool& pool) {
  if (pool.target) return *pool.target;
  const Node& local = state.local;
  if (pool.is_sized || (pool.remote_slots == 0 && local.offer.slots() == 0)) return {};
  const std::size_t local_slots = !is_counted(local)        ? 0
                                  : local.offer.slots() > 0 ? local.offer.slots()
                                                            : local_cpus(state);
  return std::clamp<std::size_t>(local_slots + pool.remote_slots, 1,
                                 state.settings->limits.max_workers);
}

void count_nodes(State& state) {
  const std::set<std::string>& expecting = state.pools_expecting_nodes;
  for (auto& [name, pool] : state.pools) {
    pool.has_fleet = !state.local.works || expecting.contains("") || expecting.contains(name);
    pool.remote_slots = 0;
  }
  for (const auto& [name, launcher] : state.settings->launchers) {
    for (const std::string& served : launcher.pools) {
      const auto pool = state.pools.find(served);
      if (pool != state.pools.end()) pool->second.has_fleet = true;
    }
  }
  state.resource_totals = {};
  for_each_node(state, [&](const Node& node) {
    for (const auto& [name, served] : node.served_pools) {
      const auto pool = state.pools.find(name);
      if (pool == state.pools.end()) continue;
      pool->second.has_fleet = true;
      if (is_counted(node)) pool->second.remote_slots += node.offer.slots();
    }
    for (ResourceId id = 0; is_counted(node) && id < state.resource_names.size(); ++id) {
      state.resource_totals[id] += to_number(node.inventory.sum(id, node.inventory.total()));
    }
  });
}

}  // namespace

void configure_local_node(State& state) {
  state.local.works = !state.settings->node.no_work;
  take_offer(state, state.local, model::offer_of(*state.settings));
  if (state.phase != Phase::kStarting) store_leader(state);
}

void store_leader(State& state) {
  if (config::shares_store(*state.settings) && state.local.works) store_node(state, state.local);
}

void require_room_for_resources(const State& state, const v1::Node& offer) {
  ResourceNames names = state.resource_names;
  for (const v1::Resource& resource : offer.resources()) {
    if (names.add(resource.name())) continue;
    model::refuse(
        v1::ERROR_REASON_AT_LIMIT,
        "the resource {} is one too many: a server knows at most {} names between restarts",
        resource.name(), ResourceNames::kMost);
  }
}

void take_offer(State& state, Node& node, v1::Node offer) {
  node.offer = std::move(offer);
  node.served_pools.clear();
  for (const std::string& pool : node.offer.pools()) node.served_pools[pool];
  node.inventory = Inventory(node.offer, state.resource_names);
  for (const Task* task : node.holders) {
    node.inventory.take(task->progress().attempts.back().grants, task->lane->warm_user);
  }
  gain_room(state, node);
  state.has_fleet_changed = true;
}

void resize_pool(State& state, Pool& pool) {
  PoolConfig config = config::to_thread_pool_config(pool.config());
  if (const auto size = size_of(state, pool)) config.core = config.max = *size;
  const bool is_held = pool.paused || pool.dormant || pool.state >= v1::POOL_STATE_STOP ||
                       state.phase != Phase::kServing;
  pool.scheduler.configure(config, is_held, state.now);

  const std::size_t limit_before = std::exchange(pool.local_limit, SIZE_MAX);
  if (pool.remote_slots > 0 && state.local.offer.slots() == 0) {
    const std::size_t left = config.max - std::min(config.max, pool.remote_slots);
    pool.local_limit = std::max(left, local_cpus(state));
  }
  if (pool.local_limit > limit_before) gain_room(state, state.local);
  if (!may_reserve(state, pool)) recall(state, pool);
  review_standings(state, pool);
  state.touch(pool);
}

void review_fleet(State& state) {
  if (!std::exchange(state.has_fleet_changed, false)) return;
  note_node_change(state, nullptr);
  count_nodes(state);
  for (auto& [name, pool] : state.pools) {
    resize_pool(state, pool);
    refresh_lanes(state, pool);
  }
  for_each_node(state, [&](Node& node) {
    if (node.running > 0 && !node.is_open()) return;
    for (MailboxPtr& watcher : std::exchange(node.idle_watchers, {}))
      state.wake(std::move(watcher));
  });
}

Node& find_node(State& state, const std::string& name) {
  if (const auto found = state.nodes.find(name); found != state.nodes.end()) return found->second;
  if (state.local.works && state.local.name() == name) return state.local;
  model::refuse(v1::ERROR_REASON_NOT_FOUND, "there is no node named '{}'", name);
}

void set_drained(State& state, Node& node, bool is_drained) {
  node.is_drained = is_drained;
  store_node(state, node);
  gain_room(state, node);
  state.has_fleet_changed = true;
}

void remove_node(State& state, Node& node) {
  if (!node.is_remote || node.link) {
    model::refuse(v1::ERROR_REASON_WRONG_STATE, "node {} is {}", node.name(),
                  node.is_remote ? "connected; drain it and stop it first"
                                 : "the server's own machine; drain it, or use --no-work");
  }
  if (node.running > 0) {
    model::refuse(v1::ERROR_REASON_WRONG_STATE,
                  "node {} may still be running {} tasks; wait until it is back, or lost",
                  node.name(), node.running);
  }
  // It has no earmarks, which went when its link did.
  unlist(state, node);
  if (node.timer) state.node_timers.erase({*node.timer, node.name()});
  for (MailboxPtr& watcher : node.idle_watchers) state.wake(std::move(watcher));
  state.journal.note_record(store::RecordKind::kNode, node.name(), std::nullopt);
  state.nodes.erase(state.nodes.find(node.name()));
  state.has_fleet_changed = true;
}

void make_room_for_node(State& state, const std::string& name) {
  if (state.nodes.size() < state.settings->limits.max_nodes || state.nodes.contains(name)) return;
  Node* oldest = nullptr;
  for (auto& [its_name, node] : state.nodes) {
    if (node.absence == v1::NODE_STATE_UNSPECIFIED || node.running > 0 || node.is_drained) continue;
    if (oldest == nullptr || node.last_seen < oldest->last_seen) oldest = &node;
  }
  if (oldest != nullptr) remove_node(state, *oldest);
}

void store_node(State& state, const Node& node) {
  note_node_change(state, nullptr);
  stored::Node record;
  record.set_is_drained(node.is_drained);
  // A node that took the name while this server did not work keeps its record.
  const bool is_named = node.is_remote || (config::shares_store(*state.settings) &&
                                           !state.nodes.contains(node.name()));
  if (is_named) {
    *record.mutable_offer() = node.offer;
    if (!node.is_remote) record.mutable_offer()->set_server(true);
    set_time(record.mutable_offer()->mutable_last_seen_time(),
             Duration(node.is_remote ? node.last_seen : state.wall_now));
    record.set_keeper_id(node.facts.keeper_id);
    record.set_is_root(node.facts.is_root);
    record.set_limits_memory(node.facts.limits_memory);
    record.set_token(node.token);
    record.set_absence(node.absence);
    record.set_lease(node.stored_lease.count());
  }
  state.journal.note_record(store::RecordKind::kNode, is_named ? node.name() : "",
                            record.SerializeAsString());
}

v1::NodeState state_of(const Node& node) {
  if (node.absence != v1::NODE_STATE_UNSPECIFIED) return node.absence;
  if (node.is_remote && !node.link) return v1::NODE_STATE_UNREACHABLE;
  if (node.is_open()) return v1::NODE_STATE_READY;
  return node.running > 0 ? v1::NODE_STATE_DRAINING : v1::NODE_STATE_DRAINED;
}

}  // namespace poold::engine
