#include "engine/step.h"

#include "engine/admission.h"
#include "engine/attempts.h"
#include "engine/dependencies.h"
#include "engine/dispatch.h"
#include "engine/fleet.h"
#include "engine/hooks.h"
#include "engine/keys.h"
#include "engine/lifecycle.h"
#include "engine/remote_nodes.h"
#include "engine/reservations.h"
#include "engine/rolls.h"
#include "engine/schedules.h"
#include "engine/sweeps.h"

namespace poold::engine {
namespace {

void on_report(State& state, const model::report::Ready& ready) {
  on_report(state, ready, state.local);
}

void on_report(State& state, const model::report::Rolled& rolled) {
  on_report(state, rolled, state.local);
}

void fire_timers(State& state) {
  while (!state.pool_timers.empty() && state.pool_timers.begin()->first <= state.now) {
    Pool& pool = state.pools.at(state.pool_timers.begin()->second);
    state.pool_timers.erase(state.pool_timers.begin());
    pool.timer.reset();
    state.touch(pool);
  }
  for (; !state.task_timers.empty() && state.task_timers.begin()->first <= state.now &&
         state.can_work();
       --state.work_left) {
    const TaskId id = state.task_timers.begin()->second;
    const auto running = state.running.find(id);
    Task& task = running != state.running.end() ? *running->second : *state.find(id);
    cancel_timer(state, task);
    task.state == v1::TASK_STATE_RUNNING ? interrupt(state, task, StopCause::kTimeout)
                                         : clear_obstacle(state, task);
  }
}

// Dispatches each touched pool once. One that is touched again goes to the back of the list.
void dispatch_touched_pools(State& state) {
  for (std::size_t left = state.touched_pools.size(); left > 0 && state.can_work(); --left) {
    Pool& pool = *state.touched_pools.front();
    state.touched_pools.pop_front();
    pool.needs_dispatch = false;
    note_pool_change(state, pool.name);
    dispatch(state, pool);
  }
}

// Changes whenever a pass achieves anything.
auto progress_of(const State& state) {
  return std::tuple(state.work_left, state.unfinished_count, state.sweeps.size(),
                    state.journal.latest(), state.effects.orders.size(),
                    state.effects.to_wake.size(), state.room_clock);
}

}  // namespace

void on_reports(State& state, std::span<model::Report> reports) {
  for (model::Report& report : reports) {
    std::visit([&](auto& event) { on_report(state, event); }, report);
  }
}

std::optional<Time> step(State& state) {
  bool is_out_of_time = !state.can_work();
  // One kind of work can make more of another, so repeat until two passes achieve nothing.
  for (int still_passes = 0; still_passes < 2;) {
    const auto before = progress_of(state);
    for (const auto work :
         {&fire_timers, &fire_key_timers, &fire_node_timers, &review_fleet, &advance_schedules,
          &advance_sweeps, &release_dependents, &resume_submissions, &dispatch_touched_pools}) {
      // Each kind gets a share, so that none starves another.
      if (!state.can_work()) state.work_left = state.pace.tasks_per_step / 4 + 1;
      work(state);
      is_out_of_time |= !state.can_work();
    }
    if (is_out_of_time) break;
    still_passes = progress_of(state) == before ? still_passes + 1 : 0;
  }
  state.work_left = state.pace.tasks_per_step;
  start_hooks(state);
  store_activity_if_due(state);

  if (is_out_of_time) return state.now;
  Time next =
      std::min({next_look_at_schedules(state), next_look_at_hooks(state), state.activity_due});
  if (!state.task_timers.empty()) next = std::min(next, state.task_timers.begin()->first);
  if (!state.pool_timers.empty()) next = std::min(next, state.pool_timers.begin()->first);
  if (!state.node_timers.empty()) next = std::min(next, state.node_timers.begin()->first);
  if (!state.key_timers.empty()) {
    next = std::min(next, std::get<Time>(state.key_timers.begin()->first));
  }
  return next != Time::max() ? std::optional(next) : std::nullopt;
}

}  // namespace poold::engine
