#include "launcher/rule.h"

#include <algorithm>
#include <tuple>

namespace poold::launcher {
namespace {

using Stage = Machine::Stage;

constexpr Duration kFirstPause = std::chrono::seconds(1);
constexpr Duration kLongestPause = std::chrono::minutes(5);

std::size_t excess(std::size_t count, std::size_t over) { return count - std::min(count, over); }

std::size_t count_in(std::span<const Machine> machines, Stage stage) {
  return std::ranges::count(machines, stage, &Machine::stage);
}

// The oldest of those that are coming are the nearest to the front of the cluster's queue.
void mark_needed(std::span<Machine> machines, std::size_t coming, Time now) {
  for (Machine& machine : machines) {
    const bool is_awaited = machine.stage == Stage::kComing && coming > 0;
    coming -= is_awaited;
    if (machine.is_busy || is_awaited) machine.needed_at = now;
  }
}

// The places of those that have not been let go, the one that would be missed least first.
std::vector<std::size_t> by_dispensability(std::span<const Machine> machines) {
  std::vector<std::size_t> places;
  for (std::size_t place = machines.size(); place-- > 0;) {
    if (machines[place].stage != Stage::kLeaving) places.push_back(place);
  }
  std::ranges::stable_sort(places, {}, [&](std::size_t place) {
    const Machine& machine = machines[place];
    return std::tuple(machine.is_busy, machine.stage, machine.needed_at);
  });
  return places;
}

}  // namespace

void Backoff::fail(Time now) {
  if (!allows(now)) return;
  pause_ = std::clamp(2 * pause_, kFirstPause, kLongestPause);
  until_ = now + pause_;
}

std::size_t most_coming(const Bounds& bounds, std::span<const Machine> machines,
                        const Backoff& backoff, Time now) {
  const std::size_t coming = count_in(machines, Stage::kComing);
  const std::size_t room = excess(bounds.max, machines.size());
  if (!backoff.is_failing()) return coming + room;
  // One at a time, until one has joined.
  return coming > 0 || !backoff.allows(now) ? coming : std::min<std::size_t>(room, 1);
}

Decision decide(const Bounds& bounds, std::span<Machine> machines, const Wish& wish,
                const Backoff& backoff, Time now) {
  const std::size_t coming = count_in(machines, Stage::kComing);
  const std::size_t serving = count_in(machines, Stage::kServing);
  const std::size_t wanted = std::max(wish.nodes, excess(bounds.min, serving));
  mark_needed(machines, wanted, now);

  Decision decision;
  decision.launches = excess(std::min(wanted, most_coming(bounds, machines, backoff, now)), coming);
  // At `max`, a new machine can come only in the place of one that is too near its end.
  bool needs_room = machines.size() == bounds.max && serving == bounds.max;
  std::size_t kept = coming + serving;
  for (const std::size_t place : by_dispensability(machines)) {
    const Machine& machine = machines[place];
    const Duration unneeded = now - machine.needed_at;
    const bool is_spare =
        kept > bounds.min && unneeded > Duration::zero() && unneeded >= bounds.keep_alive;
    const bool is_spent = needs_room && !machine.is_busy && machine.time_left < wish.longest;
    if (kept <= bounds.max && !is_spare && !is_spent) continue;
    decision.to_release.push_back(place);
    needs_room = false;
    --kept;
  }
  return decision;
}

}  // namespace poold::launcher
