#include "node/worker_groups.h"

namespace poold::node {

namespace {

std::size_t workers_in(const std::list<WorkerGroup>& groups) {
  std::size_t count = 0;
  for (const WorkerGroup& group : groups) count += group.size();
  return count;
}

// What is left of `bound` for one group, beside the workers of the others.
std::size_t room_for(const WorkerGroup& group, const std::list<WorkerGroup>& groups,
                     std::size_t bound) {
  return bound - std::min(bound, workers_in(groups) - group.size());
}

// Dismisses idle workers of all but `kept`, until there are no more than `bound` in all.
void shrink_others(const WorkerGroup& kept, std::list<WorkerGroup>& groups, std::size_t bound) {
  for (WorkerGroup& group : groups) {
    if (&group == &kept) continue;
    if (const std::size_t room = room_for(group, groups, bound); room < group.size())
      group.shrink(room);
  }
}

}  // namespace

WorkerGroups::WorkerGroups(WorkerGroup::Context context) : context_(std::move(context)) {
  context_.on_start_decided = [this] { review(); };
}

template <class Visit>
void WorkerGroups::for_each_group(Visit visit) {
  for (auto& pool : pools_) {
    for (auto& handler : pool.second.by_handler) {
      for (WorkerGroup& group : handler.second) visit(pool.first, group);
    }
  }
}

void WorkerGroups::configure(const model::ProfilePtr& pool) {
  described_.configure(pool);
  PoolGroups& all = pools_[pool->name];
  all.profile = pool;
  for (auto& [handler, groups] : all.by_handler) {
    for (WorkerGroup& group : groups) group.configure(pool);
  }
  if (!all.by_handler.empty()) review();
}

void WorkerGroups::prestart(const std::string& pool, std::size_t count) {
  auto& [profile, by_handler] = pools_.at(pool);
  for (const auto& [name, handler] : profile->settings->handlers) {
    const std::optional<model::Grants> grants = default_grants(*profile, name);
    if (handler.worker.empty() || !grants) continue;
    HandlerGroups& groups = by_handler[name];
    WorkerGroup& group = group_for(groups, profile, name, *grants);
    group.prestart(room_for(group, groups, count));
  }
}

void WorkerGroups::shrink(const std::string& pool, std::size_t count) {
  described_.shrink(pool, count);
  for (auto& [handler, groups] : pools_.at(pool).by_handler) {
    for (WorkerGroup& group : groups) group.shrink(room_for(group, groups, count));
  }
}

void WorkerGroups::start(const model::Assignment& assignment) {
  if (assignment.spec->has_worker()) return described_.start(assignment);
  const std::string& handler = assignment.spec->handler();
  HandlerGroups& groups = pools_[assignment.pool->name].by_handler[handler];
  WorkerGroup& group = group_for(groups, assignment.pool, handler, assignment.grants);
  if (groups.size() == 1) return group.start(assignment);
  const std::size_t size_before = group.size();
  group.start(assignment);
  // A new worker takes the place of an idle one, unless the pool's core has room for both.
  if (group.size() > size_before) {
    shrink_others(group, groups,
                  std::max<std::size_t>(assignment.pool->config.core(), workers_in(groups) - 1));
  }
}

void WorkerGroups::stop(model::AttemptId id, model::StopCause cause) {
  described_.stop(id, cause);
  for_each_group([&](const std::string& /*pool*/, WorkerGroup& group) { group.stop(id, cause); });
}

bool WorkerGroups::peek(model::AttemptId id, std::optional<std::uint64_t> larger_than) {
  bool is_found = described_.peek(id, larger_than);
  for_each_group([&](const std::string& /*pool*/, WorkerGroup& group) {
    is_found = is_found || group.peek(id, larger_than);
  });
  return is_found;
}

WorkerGroup& WorkerGroups::group_for(HandlerGroups& groups, const model::ProfilePtr& pool,
                                     const std::string& handler, const model::Grants& grants) {
  for (WorkerGroup& group : groups) {
    if (std::ranges::is_permutation(group.grants(), grants)) return group;
  }
  const auto vacant = std::ranges::find_if(groups, &WorkerGroup::is_vacant);
  WorkerGroup& group =
      vacant != groups.end() ? *vacant : groups.emplace_back(context_, handler, pool);
  group.set_grants(grants);
  return group;
}

void WorkerGroups::when_settled(std::shared_ptr<std::promise<void>> promise) {
  awaiting_settlement_.push_back(std::move(promise));
  review();
}

void WorkerGroups::review() {
  std::vector<WorkerTrouble> troubles;
  bool is_settled = true;
  for_each_group([&](const std::string& pool, const WorkerGroup& group) {
    const auto is_the_same = [&](const WorkerTrouble& known) {
      return known.text == group.trouble();
    };
    if (!group.trouble().empty() && std::ranges::none_of(troubles, is_the_same)) {
      troubles.push_back({pool, group.trouble()});
    }
    is_settled &= !group.is_starting_workers();
  });
  {
    const MutexLock lock(mutex_);
    troubles_ = std::move(troubles);
  }
  if (!is_settled) return;
  for (const auto& promise : std::exchange(awaiting_settlement_, {})) promise->set_value();
}

std::vector<WorkerTrouble> WorkerGroups::troubles() const {
  const MutexLock lock(mutex_);
  return troubles_;
}

}  // namespace poold::node
