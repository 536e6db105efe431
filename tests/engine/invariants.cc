#include "engine/invariants.h"

#include "engine/fleet.h"
#include "engine/keys.h"

namespace poold::testing {
namespace {

void check_counts(const engine::State& state) {
  std::map<const engine::Pool*, std::array<std::uint64_t, v1::TASK_STATE_RUNNING + 1>> counted;
  std::map<const engine::Pool*, std::size_t> in_slots;
  std::uint64_t unfinished = 0;
  for (const engine::TaskTable* table : {&state.durable_tasks, &state.volatile_tasks}) {
    for (const auto& [id, task] : *table) {
      if (is_final(task->state)) continue;
      ++unfinished;
      ++counted[task->pool()][task->state];
      const bool runs = task->state == v1::TASK_STATE_RUNNING;
      in_slots[task->pool()] += runs && !task->on_caller;
      expect(runs == state.running.contains(id), "task {} is misfiled", id);
      expect(task->pool()->name == task->spec().pool(), "task {} is in the wrong pool", id);
      expect(task->spec().key() == (task->key != nullptr ? task->key->text : ""),
             "task {} is under the wrong key", id);
      expect(!task->progress().is_held ||
                 (task->state == v1::TASK_STATE_WAITING && task->place == engine::Place::kNone),
             "task {} is held, and on its way to start", id);
    }
  }
  expect(unfinished == state.unfinished_count, "the count of unfinished tasks is wrong");
  for (const auto& [name, pool] : state.pools) {
    expect(std::equal(counted[&pool].begin(), counted[&pool].end(), pool.tasks_in.begin()),
           "the counts of pool {} are wrong", name);
    expect(pool.scheduler.queued() == pool.tasks_in[v1::TASK_STATE_QUEUED],
           "a queued task of pool {} is not in its queue", name);
    expect(pool.scheduler.active() == in_slots[&pool], "pool {} has lost track of a slot", name);
  }
}

void check_progress_reports(const engine::State& state) {
  for (const engine::TaskTable* table : {&state.durable_tasks, &state.volatile_tasks}) {
    for (const auto& [id, task] : *table) {
      const auto& shown = task->progress().of_call;
      expect(!shown || (task->state == v1::TASK_STATE_RUNNING && shown->total() == id &&
                        shown->done() == task->latest_attempt().number),
             "task {} shows the progress of an attempt that it is not running", id);
    }
  }
}

void check_earmarks(const engine::State& state) {
  std::map<const engine::Key*, std::uint32_t> by_key;
  for (const engine::Earmark& earmark : state.earmarks) ++by_key[earmark.task->key];
  for (const auto& [name, pool] : state.pools) {
    for (const auto& [text, key] : pool.keys) {
      expect(key->earmarks == by_key[key.get()], "the key {} has lost count of its earmarks", text);
    }
  }
}

// From what really runs there, whatever the engine believes.
void check_not_oversubscribed(const v1::Node& offer,
                              const std::map<model::AttemptId, FakeNode::Attempt>& running) {
  expect(offer.slots() == 0 || running.size() <= offer.slots(), "{} runs too much", offer.name());
  std::map<std::string, Amount> left;
  for (const v1::Resource& resource : offer.resources()) {
    left[resource.name()] = checked_amount(resource.name(), resource.total());
    for (const std::string& device : resource.devices()) left[resource.name() + device] = kWhole;
  }
  for (const auto& [id, attempt] : running) {
    for (const model::Grant& grant : attempt.grants) {
      left[grant.resource] -= grant.amount;
      for (const std::string& device : grant.devices) {
        left[grant.resource + device] -= grant.amount / std::ssize(grant.devices);
      }
    }
  }
  for (const auto& [name, amount] : left) {
    expect(amount >= 0, "{} of {} is oversubscribed", name, offer.name());
  }
}

void check_running_tasks(const engine::State& state) {
  std::map<std::pair<const engine::Pool*, std::string_view>, std::size_t> by_key;
  for (const auto& [id, task] : state.running) {
    const std::size_t limit = task->pool()->config().key_limit();
    expect(limit == 0 || task->spec().key().empty() ||
               ++by_key[{task->pool(), task->spec().key()}] <= limit,
           "too many tasks run with the key {}", task->spec().key());
    Amounts granted;
    for (const model::Grant& grant : task->progress().attempts.back().grants) {
      granted[grant.resource] = grant.amount;
    }
    const auto& shape = task->spec().shared()->shape;
    expect(granted == (shape ? shape->resources : Amounts()), "task {} has the wrong grants", id);
  }
}

void check_end_times(const engine::State& state) {
  for (const auto& [id, task] : state.running) {
    const model::Attempt& attempt = task->progress().attempts.back();
    const auto end = state.node_end_times.find(attempt.node);
    if (end == state.node_end_times.end()) continue;
    const Duration timeout = task->pool()->profile->timeout_for(task->spec());
    expect(attempt.start_time + (timeout + state.settings->kill_grace).count() <= end->second,
           "task {} may outlast {}", id, attempt.node);
  }
}

// Worked out the slow way, from every queued task.
void check_no_task_could_start(const engine::State& state, const engine::Pool& pool) {
  const auto check = [&](const engine::Task& task, const engine::Node& node) {
    const engine::Lane& lane = *task.lane;
    const auto is_in_the_way = [&](const engine::Earmark& earmark) {
      return earmark.node == &node && (earmark.task->lane->resources & lane.resources) != 0 &&
             earmark.task != &task;
    };
    expect(!would_take(state, pool, node, lane) || !has_slot_for(pool, node) ||
               node.inventory.lacking(lane.needs, node.inventory.free()) != 0 ||
               std::ranges::any_of(state.earmarks, is_in_the_way),
           "pool {} has an idle slot beside task {}, which could run", pool.name, task.id);
  };
  for (const engine::TaskTable* table : {&state.durable_tasks, &state.volatile_tasks}) {
    for (const auto& [id, pointer] : *table) {
      const engine::Task& task = *pointer;
      if (task.pool() != &pool || task.state != v1::TASK_STATE_QUEUED) continue;
      const engine::Key* key = task.key;
      if (key != nullptr && is_throttled(state, pool, *key, key->earmarks)) continue;
      engine::for_each_node(state, [&](const engine::Node& node) { check(task, node); });
    }
  }
}

// A step that ran out of time, a full journal and an unanswered recall each bring another step.
void check_nothing_idles(const World& world, const engine::Pool& pool) {
  if (world.next_step == world.now || world.state->journal.is_full()) return;
  const engine::Scheduler& scheduler = pool.scheduler;
  if (scheduler.has_slot_for_queue() && !pool.is_recalling) {
    check_no_task_could_start(*world.state, pool);
  }
  const bool has_room =
      pool.state == v1::POOL_STATE_RUNNING && scheduler.queued() < scheduler.config().queue;
  expect(!has_room || (scheduler.first_due() == nullptr && pool.wait_queue.empty()),
         "pool {} has room that somebody waits for", pool.name);
}

}  // namespace

void Invariants::check(World& world) {
  check_counts(*world.state);
  check_progress_reports(*world.state);
  check_earmarks(*world.state);
  check_running_tasks(*world.state);
  check_end_times(*world.state);
  check_not_oversubscribed(world.state->local.offer, world.node.running);
  for (const FakeRemote& remote : world.remotes) {
    check_not_oversubscribed(remote.offer(), remote.running);
  }
  for (const auto& [name, pool] : world.state->pools) {
    for (const auto& [owner, share] : pool.shares) {
      const std::size_t quota = pool.config().owner_quota();
      expect(quota == 0 || share.unfinished <= quota, "an owner is over the quota of {}", name);
    }
    check_bounds(world, pool);
    check_nothing_idles(world, pool);
  }
}

// A pool that was shrunk may be above its bounds, but must not grow there.
void Invariants::check_bounds(const World& world, const engine::Pool& pool) {
  const engine::Scheduler& scheduler = pool.scheduler;
  const Load load{scheduler.active(), scheduler.queued()};
  const Load before = before_.try_emplace(pool.name, load).first->second;
  before_[pool.name] = load;
  expect(load.active <= std::max(scheduler.config().max, before.active), "pool {} is above max",
         pool.name);
  expect(load.queued <= std::max(scheduler.config().queue, before.queued),
         "the queue of pool {} is above its capacity", pool.name);
  const std::size_t at_node = std::ranges::count_if(world.node.running, [&](const auto& entry) {
    return entry.second.pool == pool.name && entry.second.holds_slot && entry.second.is_attached;
  });
  expect(at_node <= load.active, "the node runs more than pool {} has slots for", pool.name);
}

}  // namespace poold::testing
