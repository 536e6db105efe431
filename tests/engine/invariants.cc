#include "engine/invariants.h"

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
      ++counted[task->pool][task->state];
      const bool runs = task->state == v1::TASK_STATE_RUNNING;
      in_slots[task->pool] += runs && !task->on_caller;
      expect(runs == state.running.contains(id), "task {} is misfiled", id);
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

// A step that ran out of time, a full journal and an unanswered recall each bring another step.
void check_nothing_idles(const World& world, const engine::Pool& pool) {
  if (world.next_step == world.now || world.state->journal.is_full()) return;
  const engine::Scheduler& scheduler = pool.scheduler;
  expect(!scheduler.has_slot_for_queue() || pool.is_recalling ||
             (scheduler.next() == nullptr && scheduler.reserved().empty()),
         "pool {} has an idle slot beside a task that could run", pool.name);
  const bool has_room =
      pool.state == v1::POOL_STATE_RUNNING && scheduler.queued() < scheduler.config().queue;
  expect(!has_room || (scheduler.first_due() == nullptr && pool.wait_queue.empty()),
         "pool {} has room that somebody waits for", pool.name);
}

}  // namespace

void Invariants::check(World& world) {
  check_counts(*world.state);
  for (const auto& [name, pool] : world.state->pools) {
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
