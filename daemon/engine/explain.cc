#include "engine/explain.h"

#include <fmt/format.h>

#include "common/text.h"
#include "engine/earmarks.h"
#include "engine/end_times.h"
#include "engine/fleet.h"
#include "engine/keys.h"
#include "engine/lanes.h"

namespace poold::engine {
namespace {

// The text follows "task N ".
struct Cause {
  v1::Obstacle obstacle;
  std::string text;
};

template <class... Values>
Cause cause(v1::Obstacle obstacle, fmt::format_string<Values...> format, Values&&... values) {
  return {obstacle, fmt::format(format, std::forward<Values>(values)...)};
}

std::optional<Cause> dependency_or_time(const State& state, const Task& task) {
  constexpr std::size_t kMostNamed = 5;
  if (task.state != v1::TASK_STATE_WAITING || task.place == Place::kDue) return {};
  std::vector<TaskId> unmet;
  for (const TaskId id : task.maybe_links->dependencies) {
    const Task* dependency = state.find(id);
    if (dependency != nullptr && !is_final(dependency->state)) unmet.push_back(id);
  }
  if (unmet.empty() && task.maybe_links->deadline != Time()) {
    return cause(v1::OBSTACLE_TIME, "waits for its {}, which is over in {}",
                 task.progress().attempts.empty() ? "delay" : "back-off before a retry",
                 format_duration(std::max<Duration>(task.maybe_links->deadline - state.now, {})));
  }
  if (unmet.empty()) return Cause{v1::OBSTACLE_DEPENDENCY, "waits for its dependencies"};
  const std::size_t named = std::min(unmet.size(), kMostNamed);
  return cause(v1::OBSTACLE_DEPENDENCY, "waits for its {} {}{}",
               unmet.size() == 1 ? "dependency, task" : "dependencies, tasks",
               fmt::join(std::span(unmet).first(named), ", "),
               named < unmet.size() ? fmt::format(" and {} more", unmet.size() - named) : "");
}

std::optional<Cause> pause_or_room(const State& state, const Task& task) {
  const Pool& pool = *task.pool();
  if (state.phase != Phase::kServing) return Cause{v1::OBSTACLE_PAUSE, "waits for the next server"};
  const bool is_due = task.place == Place::kDue;
  if (pool.scheduler.is_held() || (is_due && pool.state == v1::POOL_STATE_TERMINATED)) {
    return cause(v1::OBSTACLE_PAUSE, "waits because pool {} is {}", pool.name,
                 pool.dormant  ? "not configured"
                 : pool.paused ? "paused"
                               : "shut down");
  }
  if (!is_due) return {};
  return cause(v1::OBSTACLE_ROOM, "waits for room in the queue of pool {}, which holds {} tasks",
               pool.name, pool.scheduler.queued());
}

std::optional<Cause> throttled_key(const State& state, const Task& task) {
  const Pool& pool = *task.pool();
  const Key* key = task.key;
  if (!must_wait_for(state, pool, task, key)) return {};
  const std::string start = fmt::format("waits for its key '{}'", printable(key->text));
  if (is_at_limit(pool, *key, 0)) {
    return cause(v1::OBSTACLE_KEY, "{}, which has {} running, and key_limit is {}", start,
                 key->running, pool.config().key_limit());
  }
  if (const Time next = next_start_time(pool, *key, 0); next > state.now) {
    const v1::Rate& rate = pool.config().key_rate();
    return cause(v1::OBSTACLE_KEY, "{}, whose key_rate of {}/{} allows a start in {}", start,
                 rate.count(), format_duration(to_duration(rate.period())),
                 format_duration(next - state.now));
  }
  return cause(v1::OBSTACLE_KEY, "{}, which an earlier task that waits for resources is to get",
               start);
}

std::string name_of(const State& state, const Node& node) {
  return state.nodes.empty() ? "this machine" : "node " + node.name();
}

// For a node that serves the pool, and would not take the task.
std::string why_not_taken(const State& state, const Task& task, const Node& node) {
  const Lane& lane = *task.lane;
  if (auto error = why_not_runnable(state, *task.pool(), *lane.spec, node)) return error->message();
  const std::string name = name_of(state, node);
  if (const std::string missing = missing_from(state, node, lane); !missing.empty()) {
    return fmt::format("{} has {}", name, missing);
  }
  if (!node.is_open()) return fmt::format("{} is {}", name, word_for(state_of(node)));
  if (!has_time_for(state, *task.pool(), node, lane)) {
    const Duration left = time_left(state, node).value_or(Duration());
    if (left <= Duration::zero()) return name + " is starting or ending";
    return fmt::format("{} ends in {}, and the task may need {}", name, format_duration(left),
                       format_duration(time_needed(state, *task.pool(), lane)));
  }
  return !lane.spec->names_program()
             ? fmt::format("the handler {} is unavailable on {}", task.spec().handler(), name)
             : fmt::format("{} does not know the user {}", name, lane.spec->owner.name);
}

// Nothing if the node has all that the task needs.
std::optional<Cause> short_resource(State& state, const Task& task, const Node& node) {
  const Inventory& inventory = node.inventory;
  const Needs& needs = task.lane->needs;
  const ResourceSet in_use = inventory.lacking(needs, inventory.free());
  const ResourceSet lacks =
      in_use != 0 ? in_use : inventory.lacking(needs, levels_for(state, *task.pool(), task, node));
  for (const auto [resource, amount] : needs) {
    if ((set_of(resource) & lacks) == 0) continue;
    const std::string& name = state.resource_names.name(resource);
    const auto show = [&](Amount value) {
      return format_amount(name, to_number(std::max<Amount>(value, 0)));
    };
    const Earmark* earmark =
        in_use != 0 ? nullptr : earmark_against(state, *task.pool(), task, node, set_of(resource));
    return cause(
        v1::OBSTACLE_RESOURCE, "waits for {} {}; {} has {} of {} free{}", show(amount), name,
        name_of(state, node), show(inventory.sum(resource, inventory.free())),
        show(inventory.sum(resource, inventory.total())),
        earmark != nullptr ? fmt::format(", and task {} comes first", earmark->task->id) : "");
  }
  return {};
}

// Empty if the pool has no launcher.
std::string launcher_hint(const State& state, const Pool& pool) {
  for (const auto& [name, launcher] : state.settings->launchers) {
    if (launcher.max == 0 || std::ranges::count(launcher.pools, pool.name) == 0) continue;
    return fmt::format(
        "; launcher {} starts one if its nodes have the labels, resources, handler and time for it",
        name);
  }
  return {};
}

// Of a node from taking a task.
enum class Distance { kNone, kFull, kShortOfResources, kClosed, kUnable, kAbsent };

// Tells of the node that comes nearest to taking the task.
std::optional<Cause> no_node(State& state, const Task& task) {
  const Pool& pool = *task.pool();
  std::pair least(Distance::kAbsent, Gap());
  std::optional<Cause> nearest =
      cause(v1::OBSTACLE_NODE, "waits for a node, as none serves pool {}{}", pool.name,
            launcher_hint(state, pool));
  const auto consider = [&](Distance distance, Gap gap, const auto& find_cause) {
    if (std::pair(distance, gap) >= least) return;
    least = {distance, gap};
    nearest = find_cause();
  };
  for_each_node_of(state, pool, [&](const Node& node) {
    if (!would_take(state, pool, node, *task.lane)) {
      const bool is_able = can_run(state, pool, node, *task.lane);
      const Gap gap = gap_of(state, pool, node, *task.lane);
      return consider(is_able ? Distance::kClosed : Distance::kUnable, gap, [&] {
        return cause(v1::OBSTACLE_NODE, "waits for a node that can run it; {}",
                     why_not_taken(state, task, node));
      });
    }
    if (std::optional<Cause> shortage = short_resource(state, task, node)) {
      Inventory::Levels free = node.inventory.free();
      const Gap gap{.resources = node.inventory.set_aside(task.lane->needs, free)};
      return consider(Distance::kShortOfResources, gap, [&] { return shortage; });
    }
    if (has_slot_for(pool, node)) return consider(Distance::kNone, {}, [] { return std::nullopt; });
    // A pool that is as large as its fleet is better said to lack a worker.
    consider(Distance::kFull, {}, [&]() -> std::optional<Cause> {
      if (!pool.scheduler.has_slot_for_queue()) return {};
      return Cause{v1::OBSTACLE_NODE, "waits for a free slot on a node that can run it"};
    });
  });
  return nearest;
}

Cause cause_of(State& state, const Task& task) {
  if (is_final(task.state)) {
    return cause(v1::OBSTACLE_UNSPECIFIED, "has ended as {}", word_for(task.state));
  }
  if (task.state == v1::TASK_STATE_RUNNING) {
    const Node& node = node_of(state, task);
    return cause(v1::OBSTACLE_UNSPECIFIED, "is running on {}{}", name_of(state, node),
                 node.is_remote && !node.link ? ", which is unreachable" : "");
  }
  if (task.progress().is_held) return {v1::OBSTACLE_HOLD, "is on hold until it is released"};
  for (const auto find : {&dependency_or_time, &pause_or_room, &throttled_key}) {
    if (std::optional<Cause> found = find(state, task)) return *found;
  }
  if (std::optional<Cause> found = no_node(state, task)) return *found;
  const Pool& pool = *task.pool();
  return cause(
      v1::OBSTACLE_WORKER, "waits for a worker of pool {}, which has {} busy{}", pool.name,
      pool.scheduler.active(),
      pool.config().fair_share() ? " and serves the owner with the least share first" : "");
}

}  // namespace

v1::ExplainTaskResponse explain(State& state, const Task& task) {
  const Cause found = cause_of(state, task);
  v1::ExplainTaskResponse response;
  response.set_id(task.id);
  response.set_state(task.state);
  response.set_obstacle(found.obstacle);
  response.set_explanation(as_message(fmt::format("task {} {}", task.id, found.text)));
  return response;
}

std::shared_ptr<const std::string> lack_of_node(State& state, const Task& task) {
  const Pool* pool = task.pool();
  if (pool == nullptr || !pool->has_fleet || task.state == v1::TASK_STATE_RUNNING) return nullptr;
  Lane& lane = *task.lane;
  if (!lane.lack_of_node) {
    const auto is_able = [&](const Node& node) {
      return node.is_open() && served_pool(*pool, node) != nullptr &&
             can_run(state, *pool, node, lane);
    };
    const bool has_node =
        is_able(state.local) ||
        std::ranges::any_of(state.nodes, [&](const auto& entry) { return is_able(entry.second); });
    const std::optional<Cause> found = has_node ? std::nullopt : no_node(state, task);
    lane.lack_of_node = std::make_shared<std::string>(found ? as_message(found->text) : "");
  }
  return lane.lack_of_node->empty() ? nullptr : lane.lack_of_node;
}

bool is_ahead_of(const Task& other, const Task& task) {
  return (!task.pool()->config().fair_share() || other.lane->share == task.lane->share) &&
         Rank::of(other) < Rank::of(task);
}

}  // namespace poold::engine
