#include "engine/follower.h"

#include "engine/fleet.h"
#include "engine/invariants.h"
#include "engine/pools.h"

namespace poold::testing {
namespace {

std::map<model::TaskId, std::string> look_of_tasks(const engine::State& state) {
  std::map<model::TaskId, std::string> looks;
  for (const engine::TaskTable* table : {&state.durable_tasks, &state.volatile_tasks}) {
    for (const auto& [id, task] : *table) {
      const model::Progress& progress = task->progress();
      looks[id] = fmt::format("{} {} {} {} {} {}", static_cast<int>(task->state), progress.reason,
                              progress.is_held, progress.attempts.size(),
                              fmt::ptr(progress.revision.get()), fmt::ptr(progress.of_call.get()));
    }
  }
  return looks;
}

std::string look_of_pools(const engine::State& state) {
  std::string look;
  for (const auto& [name, pool] : state.pools) {
    look += fmt::format("{} {} {}", static_cast<int>(pool.state), pool.paused,
                        engine::counts_of(pool).SerializeAsString());
  }
  return look;
}

std::string look_of_nodes(const engine::State& state) {
  std::string look;
  engine::for_each_node(state, [&](const engine::Node& node) {
    look += fmt::format("{} {} ", static_cast<int>(engine::state_of(node)), node.running);
  });
  return look;
}

}  // namespace

void Follower::check(engine::State& state) {
  const auto tasks_before = std::exchange(tasks_, look_of_tasks(state));
  const std::string pools_before = std::exchange(pools_, look_of_pools(state));
  const std::string nodes_before = std::exchange(nodes_, look_of_nodes(state));
  if (!state.feed.is_watched()) return engine::add_watcher(state, *watcher_);  // A new server.

  const engine::Changes changes = engine::take_changes(state, watcher_, {});
  for (const auto& [id, look] : tasks_) {
    const auto before = tasks_before.find(id);
    if (before != tasks_before.end() && before->second == look) continue;
    expect(std::ranges::count(changes.tasks, id) > 0, "the feed left out task {}", id);
  }
  expect(changes.pools || pools_ == pools_before, "the feed left out a pool");
  expect(changes.nodes || nodes_ == nodes_before, "the feed left out a node");
}

}  // namespace poold::testing
