#include "engine/earmarks.h"

#include "engine/end_times.h"
#include "engine/keys.h"
#include "engine/placement.h"

namespace poold::engine {
namespace {

using Levels = Inventory::Levels;
using model::WallTime;

auto earmark_of(auto& state, const Lane& lane) {
  return std::ranges::find(state.earmarks, &lane,
                           [](const Earmark& earmark) { return earmark.task->lane; });
}

// Pools compete by age. A task that has no id yet is the youngest.
bool outranks(const Pool& pool, const Task& task, const Earmark& earmark) {
  const Task& other = *earmark.task;
  const Rank rank = task.id != 0 ? Rank::of(task) : Rank{task.priority, Time::max()};
  if (other.pool() != &pool) return rank.is_older_than(Rank::of(other));
  const Share& share = *task.lane->share;
  if (!pool.config().fair_share() || &share == other.lane->share) return rank < Rank::of(other);
  // A smaller share passes the earmark only for the pool's next start, so that it cannot starve.
  return share.standing < other.lane->share->standing && pool.latest_start == earmark.made_after;
}

// How many earmarks come before the task. As that is one order for all, the first can always start.
std::size_t precedence_of(const State& state, const Pool& pool, const Task& task) {
  if (task.lane->is_earmarked) {
    const auto own = earmark_of(state, *task.lane);
    if (own->task == &task) return own - state.earmarks.begin();
  }
  std::size_t count = state.earmarks.size();
  for (; count > 0; --count) {
    const Earmark& earmark = state.earmarks[count - 1];
    const bool is_rival = (earmark.task->lane->resources & task.lane->resources) != 0;
    if (is_rival && !outranks(pool, task, earmark)) break;
  }
  return count;
}

// By when an attempt is over, kill included. Nothing if it has no timeout.
std::optional<WallTime> latest_end(const State& state, const Pool& pool, const Task& task,
                                   WallTime start) {
  const Duration timeout = pool.profile->timeout_for(task.spec());
  if (timeout == Duration::zero()) return {};
  return start + (timeout + state.settings->kill_grace).count();
}

// By when timeouts will have freed what the earmark needs; zero if they do not show that.
WallTime promised_time(const State& state, Earmark& earmark) {
  const Node& node = *earmark.node;
  if (std::exchange(earmark.promised_as_of, node.gained_room_at) == node.gained_room_at) {
    return earmark.promised_time;
  }
  std::vector<std::pair<WallTime, const model::Grants*>> ends;
  for (const Task* task : node.holders) {
    const model::Attempt& attempt = task->progress().attempts.back();
    if (const auto end = latest_end(state, *task->pool(), *task, attempt.start_time)) {
      ends.emplace_back(*end, &attempt.grants);
    }
  }
  std::ranges::sort(ends);
  Levels levels = node.inventory.free();
  WallTime time = 0;
  for (auto next = ends.begin(); node.inventory.lacking(earmark.task->lane->needs, levels) != 0;
       ++next) {
    if (next == ends.end()) return earmark.promised_time = 0;
    node.inventory.give_back(*next->second, levels);
    time = next->first;
  }
  return earmark.promised_time = time;
}

// What the first `count` earmarks leave for an attempt that is over by `end`.
Levels levels_after(State& state, std::size_t count, const Node& node,
                    std::optional<WallTime> end) {
  Levels levels = node.inventory.free();
  ResourceSet awaited = 0;
  for (Earmark& earmark : std::span(state.earmarks).first(count)) {
    const Lane& lane = *earmark.task->lane;
    // One that waits behind another would only keep the rest of its needs idle.
    if (earmark.node != &node || (lane.resources & awaited) != 0) continue;
    if (end && *end <= promised_time(state, earmark)) continue;
    awaited |= node.inventory.lacking(lane.needs, levels);
    node.inventory.set_aside(lane.needs, levels);
  }
  return levels;
}

// Of the nodes and `current`, with what the task lacks there. It moves only for a gain.
std::pair<Node*, ResourceSet> nearest_node(State& state, const Task& task, std::size_t precedence,
                                           Node* current, std::span<Node* const> nodes) {
  std::pair<Node*, ResourceSet> nearest;
  double least = std::numeric_limits<double>::infinity();
  const auto consider = [&](Node* node) {
    Levels levels = levels_after(state, precedence, *node, {});
    const ResourceSet lacks = node->inventory.lacking(task.lane->needs, levels);
    const double shortfall = node->inventory.set_aside(task.lane->needs, levels);
    if (shortfall >= least) return;
    least = shortfall;
    nearest = {node, lacks};
  };
  if (current != nullptr) consider(current);
  for (Node* node : nodes) {
    if (node != current) consider(node);
  }
  return nearest;
}

void drop_earmark_at(State& state, std::size_t index) {
  const Earmark earmark = state.earmarks[index];
  state.earmarks.erase(state.earmarks.begin() + static_cast<std::ptrdiff_t>(index));
  Task& task = *earmark.task;
  task.lane->is_earmarked = false;
  gain_room(state, *earmark.node);
  if (Key* key = task.key) {
    --key->earmarks;
    review_key(state, *task.pool(), *key);
  }
}

// Returns whether it dropped any.
bool drop_earmarks(State& state, std::size_t from, std::predicate<const Earmark&> auto is_to_go) {
  const std::size_t before = state.earmarks.size();
  for (std::size_t index = before; index > from; --index) {
    if (is_to_go(state.earmarks[index - 1])) drop_earmark_at(state, index - 1);
  }
  return state.earmarks.size() < before;
}

}  // namespace

Levels levels_for(State& state, const Pool& pool, const Task& task, const Node& node) {
  return levels_after(state, precedence_of(state, pool, task), node,
                      latest_end(state, pool, task, state.wall_now));
}

const Earmark* earmark_against(const State& state, const Pool& pool, const Task& task,
                               const Node& node, ResourceSet resources) {
  for (const Earmark& earmark : std::span(state.earmarks).first(precedence_of(state, pool, task))) {
    if (earmark.node == &node && (earmark.task->lane->resources & resources) != 0) return &earmark;
  }
  return nullptr;
}

std::size_t places_kept_from(const State& state, const Task& task, const Key& key) {
  if (key.earmarks == 0) return 0;
  return std::ranges::count_if(state.earmarks, [&](const Earmark& earmark) {
    const Task& other = *earmark.task;
    const bool goes_by_priority =
        !other.pool()->config().fair_share() || other.lane->share == task.lane->share;
    return other.key == &key && &other != &task &&
           !(goes_by_priority && task.priority > other.priority);
  });
}

bool must_wait_for(const State& state, const Pool& pool, const Task& task, const Key* key) {
  return key != nullptr && is_throttled(state, pool, *key, places_kept_from(state, task, *key));
}

ResourceSet awaited_by(const State& state, const Lane& lane) {
  return earmark_of(state, lane)->lacks;
}

ResourceSet exhausted_by(State& state, const Lane& lane) {
  const auto own = earmark_of(state, lane);
  const Levels levels = levels_after(state, own - state.earmarks.begin() + 1, *own->node, {});
  return own->lacks & own->node->inventory.exhausted(lane.needs, levels);
}

void earmark(State& state, Task& task, std::span<Node* const> nodes) {
  Lane& lane = *task.lane;
  const std::size_t precedence = precedence_of(state, *task.pool(), task);
  const auto place = state.earmarks.begin() + static_cast<std::ptrdiff_t>(precedence);
  if (lane.is_earmarked) {
    Node* const before = place->node;
    const auto [node, lacks] = nearest_node(state, task, precedence, before, nodes);
    *place = {&task, node, lacks != 0 ? lacks : place->lacks, place->made_after};
    if (node != before) gain_room(state, *before);
    return;
  }
  const auto waits_for_the_same = [&](const Earmark& earlier) {
    return earlier.task->pool() == task.pool() && (earlier.lacks & lane.resources) != 0;
  };
  if (nodes.empty() || std::any_of(state.earmarks.begin(), place, waits_for_the_same)) return;

  const std::pair<Node*, ResourceSet> nearest =
      nearest_node(state, task, precedence, nullptr, nodes);
  state.earmarks.insert(place, {&task, nearest.first, nearest.second, task.pool()->latest_start});
  lane.is_earmarked = true;
  if (Key* key = task.key) ++key->earmarks;
  drop_earmarks(state, precedence + 1, [&](const Earmark& later) {
    const Lane& its = *later.task->lane;
    const bool is_rival = task.pool()->config().fair_share() && its.share != lane.share;
    return later.task->pool() == task.pool() && !is_rival && (its.resources & nearest.second) != 0;
  });
}

void drop_earmark(State& state, const Task& task) {
  if (!task.lane->is_earmarked) return;
  drop_earmarks(state, 0, [&](const Earmark& earmark) { return earmark.task == &task; });
}

void review_earmarks(State& state, Pool& pool, bool has_changed) {
  const auto is_stale = [&](const Earmark& earmark) {
    if (earmark.task->pool() != &pool) return false;
    const Lane& lane = *earmark.task->lane;
    if (lane.front() != earmark.task) return true;
    if (!has_time_for(state, pool, *earmark.node, lane)) return true;
    return has_changed && (pool.scheduler.is_held() || lane.needs.empty() ||
                           !would_take(state, pool, *earmark.node, lane));
  };
  // Dropping one can unpark a task, which changes the front of a lane that was looked at already.
  while (drop_earmarks(state, 0, is_stale)) {
  }
  if (!has_changed) return;
  // What they need may have changed, and with it what they leave for others.
  for (const Earmark& earmark : state.earmarks) {
    if (earmark.task->pool() == &pool) gain_room(state, *earmark.node);
  }
}

}  // namespace poold::engine
