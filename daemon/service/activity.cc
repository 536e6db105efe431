#include "service/activity.h"

#include "engine/pools.h"
#include "model/refusal.h"
#include "service/driver.h"
#include "service/tasks.h"

namespace poold::service {
namespace {

constexpr std::size_t kMostChangedIds = 1000;

Duration span_of(const v1::GetActivityRequest& request) {
  if (!request.has_span()) return std::chrono::hours(1);
  const Duration span = to_duration(request.span());
  if (!is_valid(request.span()) || span == Duration::zero() ||
      span > engine::kLongestActivitySpan) {
    model::refuse(v1::ERROR_REASON_INVALID_REQUEST,
                  "the span must be above zero, and at most a day");
  }
  return span;
}

}  // namespace

ChangeWatch::ChangeWatch(Driver& driver, std::function<void()> wake) : driver_(driver) {
  watcher_->wake = std::move(wake);
  driver.inspect([&](engine::State& state) { engine::add_watcher(state, *watcher_); });
  removal_ = Cleanup([&driver, watcher = watcher_] {
    driver.inspect([&](engine::State& state) { engine::remove_watcher(state, watcher); });
  });
}

bool ChangeWatch::take(const model::Caller& caller, v1::WatchChangesResponse& response) {
  engine::Changes changes = driver_.read(
      [&](engine::State& state) { return engine::take_changes(state, watcher_, caller); });
  sort_and_deduplicate(changes.tasks);
  response.set_any_task(changes.any_task || changes.tasks.size() > kMostChangedIds);
  if (!response.any_task())
    response.mutable_task_ids()->Add(changes.tasks.begin(), changes.tasks.end());
  response.set_nodes_changed(changes.nodes);
  response.set_schedules_changed(changes.schedules);
  return !changes.empty();
}

v1::GetActivityResponse Activity::counts(const model::Caller& caller,
                                         const v1::GetActivityRequest& request) {
  const Duration span = span_of(request);
  const Duration step = std::chrono::minutes(span <= std::chrono::hours(2) ? 1 : 15);
  const std::vector<engine::ActivityPeriod> periods = driver_.ask([&](engine::State& state) {
    const std::vector<engine::Pool*> pools = engine::select_pools(state, caller, request.pool());
    engine::store_activity(state);
    return engine::activity_of(state, pools, span, step);
  });
  v1::GetActivityResponse response;
  set_time(response.mutable_step(), step);
  for (const auto& [start, counts] : periods) {
    v1::ActivityPeriod& view = *response.add_periods();
    set_time(view.mutable_start_time(), Duration(start));
    view.set_succeeded_count(counts.succeeded);
    view.set_failed_count(counts.failed);
    view.set_cancelled_count(counts.cancelled);
    view.set_rejected_count(counts.rejected);
    if (counts.attempts == 0) continue;
    const std::chrono::duration<double> mean(counts.seconds_queued / counts.attempts);
    set_time(view.mutable_mean_queue_wait(), std::chrono::round<Duration>(mean));
  }
  return response;
}

}  // namespace poold::service
