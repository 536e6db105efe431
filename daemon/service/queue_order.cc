#include "service/queue_order.h"

#include <absl/container/btree_map.h>

#include <array>
#include <sstream>

#include "model/refusal.h"
#include "service/driver.h"

namespace poold::service {
namespace {

// One more than the largest page, which shows whether there is another.
constexpr std::size_t kTurnsPerScan = 1001;
constexpr int kRankedPerSlice = 5000;
constexpr std::size_t kCostPerQueueScan = 64 << 20;

// The lesser comes first. Among queued tasks it is the order of engine::Rank.
using Turn = std::array<std::int64_t, 4>;
using Turns = absl::btree_map<Turn, engine::TaskPtr>;

Turn turn_of(const engine::Task& task) {
  const auto id = static_cast<std::int64_t>(task.id);
  if (task.state == v1::TASK_STATE_RUNNING) return {0, 0, 0, id};
  if (task.state == v1::TASK_STATE_WAITING) {
    return {2, task.progress().is_held ? 1 : 0, task.progress().due_time, id};
  }
  return {1, -std::int64_t{task.priority}, task.queued_at.time_since_epoch().count(), id};
}

Turn turn_in(const std::string& page_token) {
  Turn turn{-1};
  if (page_token.empty()) return turn;
  std::istringstream numbers(page_token);
  for (std::int64_t& number : turn) numbers >> number;
  if (!numbers.fail() && numbers.eof()) return turn;
  model::refuse(v1::ERROR_REASON_INVALID_REQUEST,
                "the page token is not one that ListTasks gave out");
}

// The queue is kept in lanes, in no single order. So this goes through all the tasks, in slices
// that hold nobody up, and keeps the best.
Turns first_turns(Driver& driver, Matcher& matcher, const Turn& after) {
  Turns turns;
  const auto consider = [&](const engine::TaskPtr& task) {
    if (is_final(task->state)) return;
    const Turn turn = turn_of(*task);
    if (turn <= after || (turns.size() == kTurnsPerScan && turn > turns.rbegin()->first)) return;
    if (matcher.may_match(*task)) turns.emplace(turn, task);
    if (turns.size() > kTurnsPerScan) turns.erase(std::prev(turns.end()));
  };
  for (const auto table : {&engine::State::durable_tasks, &engine::State::volatile_tasks}) {
    model::TaskId latest = 0;
    const auto consider_slice = [&](const engine::State& state) {
      auto next = (state.*table).upper_bound(latest);
      for (int left = kRankedPerSlice; left > 0 && next != (state.*table).end(); --left, ++next) {
        latest = next->first;
        consider(next->second);
      }
      return next != (state.*table).end();
    };
    while (driver.read(consider_slice)) std::this_thread::sleep_for(kPauseBetweenSlices);
  }
  return turns;
}

}  // namespace

std::string scan_in_queue_order(Driver& driver, Matcher& matcher, const std::string& page_token,
                                const std::function<bool(const Snapshot&)>& visit) {
  Turn after = turn_in(page_token);
  const Turns turns = first_turns(driver, matcher, after);
  std::size_t seen = 0;
  std::size_t cost = 0;
  bool wants_more = true;
  for (const auto& [turn, live] : turns) {
    if (!wants_more || ++seen == kTurnsPerScan || cost > kCostPerQueueScan) {
      return fmt::to_string(fmt::join(after, " "));
    }
    after = turn;
    const Snapshot task = driver.read([&now = *live](engine::State&) { return Snapshot(now); });
    if (matcher.matches(task)) wants_more = visit(task);
    if (matcher.searches()) cost += task.spec().size() + matcher.take_cost();
  }
  return {};
}

}  // namespace poold::service
