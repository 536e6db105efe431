#include "engine/state.h"

namespace poold::engine {

State::State(std::shared_ptr<const config::Settings> initial, model::NodeFacts facts,
             std::uint32_t seed, Pace its_pace)
    : pace(its_pace), random(seed), settings(std::move(initial)), local{.facts = facts} {}

// A task and the mailbox that holds its receipt can refer to each other.
State::~State() {
  for (const TaskTable* table : {&durable_tasks, &volatile_tasks}) {
    for (const auto& [id, task] : *table) task->maybe_links.reset();
  }
}

Task* State::find(TaskId id) const {
  for (const TaskTable* table : {&durable_tasks, &volatile_tasks}) {
    if (const auto found = table->find(id); found != table->end()) {
      return found->second->withdrawn ? nullptr : &*found->second;
    }
  }
  return nullptr;
}

void State::touch_at(Pool& pool, Time deadline) {
  if (pool.timer && *pool.timer <= deadline) return;
  if (pool.timer) pool_timers.erase({*pool.timer, pool.name});
  pool_timers.insert({*(pool.timer = deadline), pool.name});
}

void State::touch_on_room(Pool& pool) {
  if (!std::exchange(pool.lacks_room, true)) pools_lacking_room.push_back(&pool);
}

void State::touch(Pool& pool) {
  if (!std::exchange(pool.needs_dispatch, true)) touched_pools.push_back(&pool);
}

void State::send(Node& node, model::Order order, Task* to_keep) {
  if (!node.is_remote) return effects.orders.push_back(std::move(order));
  if (!node.link) return;
  if (node.link->orders.empty()) wake(node.link);
  if (to_keep == nullptr) return node.link->orders.push_back({std::move(order)});
  node.link->orders.push_back({std::move(order), TaskPtr(*to_keep), to_keep->progress().revision});
}

}  // namespace poold::engine
