#include "engine/sizing.h"

#include "engine/fleet.h"

namespace poold::engine {
namespace {

std::uint32_t least_size(const Pool& pool) { return std::max(pool.config().core(), 1U); }

// Not the tasks that wait for a pause to end, a key or a resource.
std::uint64_t backlog_of(Pool& pool) {
  Scheduler& scheduler = pool.scheduler;
  if (scheduler.is_held() || scheduler.has_slot_for_queue()) return 0;
  const bool could_start = scheduler.queue().next() != nullptr || !scheduler.reserved().empty();
  return could_start ? scheduler.queued() + scheduler.due() + pool.wait_queue.size() : 0;
}

void size_pool(State& state, Pool& pool, MachineReading machine) {
  if (!pool.sizer) {
    // The rest of this reading is about the time before the pool had work.
    machine = {.memory = machine.memory, .available_memory = machine.available_memory};
    pool.completed_when_sized = pool.completed;
    pool.sizer.emplace();
  }
  const std::uint64_t before = std::exchange(pool.completed_when_sized, pool.completed);
  pool.sizer->update(machine, {.core = pool.config().core(),
                               .max = pool.config().max(),
                               .active = static_cast<std::uint32_t>(pool.scheduler.active()),
                               .backlog = backlog_of(pool),
                               .completed = pool.completed - before});
  if (std::exchange(pool.target, pool.sizer->target()) != pool.sizer->target()) {
    resize_pool(state, pool);
  }
}

}  // namespace

void configure_sizing(Pool& pool) {
  if (pool.config().sizing() == v1::SIZING_AUTO) {
    pool.target = std::clamp(pool.target.value_or(0), least_size(pool), pool.config().max());
    pool.is_sized = true;
  } else {
    pool.target.reset();
    pool.sizer.reset();
  }
}

void ask_for_readings(State& state, const Pool& pool) {
  if (pool.target && !state.next_reading && pool.scheduler.active() > 0) {
    state.next_reading = state.now;
  }
}

void size_pools(State& state, const MachineReading& machine) {
  state.next_reading.reset();
  for (auto& [name, pool] : state.pools) {
    if (!pool.target || (pool.scheduler.active() == 0 && pool.target == least_size(pool))) {
      pool.sizer.reset();
      continue;
    }
    size_pool(state, pool, machine);
    state.next_reading = state.now + Sizer::kInterval;
  }
}

std::string_view size_reason(const Pool& pool) {
  return describe(pool.sizer ? pool.sizer->reason() : Sizer::Reason::kNoBacklog);
}

}  // namespace poold::engine
