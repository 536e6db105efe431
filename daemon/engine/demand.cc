#include "engine/demand.h"

#include <cmath>

#include "engine/end_times.h"
#include "engine/keys.h"
#include "engine/lanes.h"
#include "engine/placement.h"

namespace poold::engine {
namespace {

// Only keys make it look at single tasks, and this keeps that to a fraction of a millisecond.
constexpr std::size_t kMostKeyedTasksCounted = 5000;
// So that thirds of a node add up to one, and not to a little more.
constexpr double kRoundingSlack = 1e-6;

// A pool's tasks that lack only a node.
struct Backlog {
  std::vector<std::pair<const Lane*, std::size_t>> lanes;
  std::size_t free_workers = 0;
};

// Counts tasks as far as their keys would let them start now.
class KeyAllowance {
 public:
  KeyAllowance(const State& state, const Pool& pool) : state_(state), pool_(pool) {}

  std::size_t count(const Lane& lane) {
    std::size_t allowed = 0;
    for (const auto& [rank, task] : lane.returned) {
      if (seen_ == kMostKeyedTasksCounted) break;
      allowed += take(*task);
    }
    for (const Task* task = lane.queue.front(); task != nullptr && seen_ < kMostKeyedTasksCounted;
         task = lane.queue.after(*task)) {
      allowed += take(*task);
    }
    return allowed;
  }

 private:
  bool take(const Task& task) {
    ++seen_;
    if (task.key == nullptr) return true;
    const std::size_t before = taken_[task.key]++;
    return !is_at_limit(pool_, *task.key, before) &&
           next_start_time(pool_, *task.key, before) <= state_.now;
  }

  const State& state_;
  const Pool& pool_;
  absl::flat_hash_map<const Key*, std::size_t> taken_;
  std::size_t seen_ = 0;
};

// A queued task gets a core worker or an idle one; see pool/admission.h.
std::size_t free_workers_of(const State& state, const Pool& pool) {
  const Scheduler& scheduler = pool.scheduler;
  const bool grows_with_fleet = !pool.is_sized && !pool.target;
  const std::size_t workers =
      grows_with_fleet ? state.settings->limits.max_workers
                       : std::max<std::size_t>({scheduler.config().core, scheduler.workers(), 1});
  return workers - std::min(workers, scheduler.active());
}

// While a handler is broken on an idle node, more nodes would only be idle too.
std::set<std::string> declined_by_idle_nodes(const State& state, const Pool& pool) {
  std::set<std::string> runners;
  for (const auto& [name, node] : state.nodes) {
    const ServedPool* served =
        node.is_open() && node.running == 0 ? served_pool(pool, node) : nullptr;
    if (served != nullptr) runners.insert(served->declined.begin(), served->declined.end());
  }
  return runners;
}

Backlog backlog_of(const State& state, const Pool& pool) {
  if (pool.scheduler.is_held() || pool.scheduler.queued() == 0) return {};
  const std::set<std::string> declined = declined_by_idle_nodes(state, pool);
  Backlog backlog{.free_workers = free_workers_of(state, pool)};
  KeyAllowance allowance(state, pool);
  const bool has_keys = limits_keys(pool) && !pool.keys.empty();
  for (const Lane* lane : pool.scheduler.queue().lanes()) {
    if (lane->refusal || declined.contains(model::runner_of(*lane->spec))) continue;
    backlog.lanes.emplace_back(
        lane, has_keys ? allowance.count(*lane) : lane->queue.size() + lane->returned.size());
  }
  return backlog;
}

// An idle node such as a launcher could start, for working out how many tasks it would take.
class ImaginedNode {
 public:
  ImaginedNode(const State& state, const Prospect& prospect) : state_(state), prospect_(prospect) {
    if (!prospect.sample) return;
    ResourceNames names = state.resource_names;
    node_.is_remote = true;
    node_.offer = prospect.sample->offer;
    node_.facts = prospect.sample->facts;
    node_.inventory = Inventory(node_.offer, names);
  }

  // How many of the lane's tasks it would run at once.
  std::size_t room_for(const Pool& pool, const Lane& lane) const {
    if (!prospect_.sample) return guess_room_for(lane);
    const std::optional<Duration>& life = prospect_.sample->life;
    if (!can_run(state_, pool, node_, lane) || (life && *life < time_needed(state_, pool, lane))) {
      return 0;
    }
    std::size_t room = node_.offer.slots();
    for (const auto [resource, amount] : lane.needs) {
      const Amount total = node_.inventory.sum(resource, node_.inventory.total());
      room = std::min<std::size_t>(room, total / amount);
    }
    return room;
  }

 private:
  std::size_t guess_room_for(const Lane& lane) const {
    const auto& shape = lane.spec->shape;
    if (shape && !std::ranges::includes(prospect_.labels, shape->labels)) return 0;
    return prospect_.slots > 0 ? prospect_.slots : 1;
  }

  const State& state_;
  const Prospect& prospect_;
  Node node_;
};

// Takes the tasks that the prospect's nodes would run out of the backlogs.
Demand take_demand(const State& state, const Prospect& prospect,
                   std::map<const Pool*, Backlog>& backlogs) {
  const ImaginedNode node(state, prospect);
  const bool is_unknown = !prospect.sample && prospect.slots == 0;
  const auto most =
      static_cast<double>(is_unknown ? std::min<std::size_t>(prospect.most, 1) : prospect.most);
  Demand demand;
  double nodes = 0;
  for (const std::string& name : prospect.pools) {
    const auto found = state.pools.find(name);
    if (found == state.pools.end()) continue;
    const Pool& pool = found->second;
    const auto [entry, is_new] = backlogs.try_emplace(&pool);
    Backlog& backlog = entry->second;
    if (is_new) backlog = backlog_of(state, pool);
    for (auto& [lane, waiting] : backlog.lanes) {
      const auto tasks = static_cast<double>(std::min(waiting, backlog.free_workers));
      const auto room = static_cast<double>(tasks > 0 ? node.room_for(pool, *lane) : 0);
      if (room == 0) continue;
      demand.longest = std::max(demand.longest, time_needed(state, pool, *lane));
      const double taken = std::min(tasks, std::floor((most - nodes) * room + kRoundingSlack));
      if (taken <= 0) continue;
      nodes += taken / room;
      waiting -= static_cast<std::size_t>(taken);
      backlog.free_workers -= static_cast<std::size_t>(taken);
    }
  }
  demand.nodes = static_cast<std::size_t>(std::ceil(std::max(nodes - kRoundingSlack, 0.0)));
  return demand;
}

// For a pool that no node has served yet.
bool has_backlog(const State& state, const Pool& pool) {
  const Backlog backlog = backlog_of(state, pool);
  return backlog.free_workers > 0 &&
         std::ranges::any_of(backlog.lanes, [](const auto& entry) { return entry.second > 0; });
}

}  // namespace

std::vector<Demand> demand_for(const State& state, std::span<const Prospect> prospects) {
  std::map<const Pool*, Backlog> backlogs;
  std::vector<Demand> demands;
  for (const Prospect& prospect : prospects) {
    demands.push_back(take_demand(state, prospect, backlogs));
  }
  return demands;
}

std::map<std::string, std::size_t> wanted_nodes(const State& state) {
  std::map<std::string_view, std::size_t> busy;
  std::map<std::string_view, const Node*> latest;
  for (const auto& [name, node] : state.nodes) {
    if (node.offer.server()) continue;  // A former leader.
    for (const auto& [pool, served] : node.served_pools) {
      busy[pool] += node.running > 0;
      const Node*& known = latest[pool];
      if (known == nullptr || known->last_seen < node.last_seen) known = &node;
    }
  }
  std::map<std::string, std::size_t> wanted;
  for (const auto& [name, pool] : state.pools) {
    if (const Node* node = latest[name]) {
      const Prospect prospect{.pools = {name}, .sample = Sample{node->offer, node->facts}};
      wanted[name] = busy[name] + demand_for(state, {&prospect, 1}).front().nodes;
    } else {
      wanted[name] = pool.has_fleet && has_backlog(state, pool);
    }
  }
  return wanted;
}

}  // namespace poold::engine
