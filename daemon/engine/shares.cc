#include "engine/shares.h"

namespace poold::engine {
namespace {

double dominant_share(const State& state, const Pool& pool, const Share& share) {
  double largest =
      static_cast<double>(share.running) / static_cast<double>(pool.scheduler.config().max);
  for (ResourceId resource = 0; resource < share.granted.size(); ++resource) {
    const double total = state.resource_totals[resource];
    if (total > 0) largest = std::max(largest, to_number(share.granted[resource]) / total);
  }
  return largest;
}

void review_standing(const State& state, Pool& pool, Share& share) {
  const Standing standing = pool.config().fair_share()
                                ? Standing{dominant_share(state, pool, share), share.latest_start}
                                : Standing{};
  if (std::exchange(share.standing, standing) == standing) return;
  for (Lane* lane : share.lanes) pool.scheduler.queue().reorder(*lane);
}

void count_grants(State& state, const Task& task, Amount sign) {
  Share& share = *task.lane->share;
  for (const model::Grant& grant : task.progress().attempts.back().grants) {
    const std::optional<ResourceId> resource = state.resource_names.add(grant.resource);
    if (!resource) continue;
    share.granted.resize(std::max(share.granted.size(), *resource + 1));
    share.granted[*resource] += sign * grant.amount;
  }
  review_standing(state, *task.pool(), share);
}

}  // namespace

void open_share(const State& state, Pool& pool, Share& share) {
  share.serial = ++pool.serials;
  // Its turn comes just before that of whoever started last. Were it first, owners who come and go
  // could keep one with a backlog waiting for ever.
  share.latest_start = std::max<std::uint64_t>(pool.latest_start, 1) - 1;
  review_standing(state, pool, share);
}

void add_to_share(State& state, const Task& task) {
  Share& share = *task.lane->share;
  ++share.running;
  share.latest_start = task.pool()->latest_start = ++state.starts;
  count_grants(state, task, 1);
}

void take_from_share(State& state, const Task& task) {
  --task.lane->share->running;
  count_grants(state, task, -1);
}

void review_standings(const State& state, Pool& pool) {
  for (auto& [owner, share] : pool.shares) review_standing(state, pool, share);
}

void describe_shares(const State& state, const Pool& pool, v1::PoolStats& stats) {
  constexpr std::size_t kMostOwnersShown = 100;
  const auto add_grants = [&](const Share& share, auto& amounts) {
    for (ResourceId resource = 0; resource < share.granted.size(); ++resource) {
      if (share.granted[resource] == 0) continue;
      double& amount = amounts[state.resource_names.name(resource)];
      amount = to_number(std::llround(amount * kWhole) + share.granted[resource]);
    }
  };
  std::vector<std::pair<double, const Share*>> owners;
  for (const auto& [owner, share] : pool.shares) {
    if (share.unfinished > 0) owners.emplace_back(dominant_share(state, pool, share), &share);
    add_grants(share, *stats.mutable_resources());
  }
  std::ranges::sort(owners, std::greater(), [](const auto& owner) {
    return std::tuple(owner.first, owner.second->unfinished, ~owner.second->serial);
  });
  owners.resize(std::min(owners.size(), kMostOwnersShown));
  for (const auto& [fraction, share] : owners) {
    v1::OwnerShare& view = *stats.add_owners();
    view.set_owner(share->lanes.front()->spec->owner.name);
    view.set_running_count(share->running);
    view.set_unfinished_count(share->unfinished);
    view.set_share(fraction);
    add_grants(*share, *view.mutable_resources());
  }
}

}  // namespace poold::engine
