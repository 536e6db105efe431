#include "engine/activity.h"

#include <fmt/format.h>

#include "engine/state.h"

namespace poold::engine {
namespace {

constexpr model::WallTime kMinute = Duration(std::chrono::minutes(1)).count();
constexpr model::WallTime kHour = Duration(std::chrono::hours(1)).count();
// One extra, as a span that starts in the middle of an hour also ends in the middle of one.
constexpr std::int64_t kHoursKept = kLongestActivitySpan.count() / kHour + 1;

std::string activity_record_name(const Pool& pool, std::int64_t place) {
  return fmt::format("{}/{}", pool.name, place);
}

std::string encode_hour(const Activity::Hour& hour) {
  stored::Activity record;
  record.set_hour(hour.number);
  for (std::size_t i = 0; i < hour.minutes.size(); ++i) {
    const ActivityCounts& counts = hour.minutes[i];
    if (counts == ActivityCounts()) continue;
    stored::Activity::Minute& minute = *record.add_minutes();
    minute.set_number(i);
    minute.set_succeeded(counts.succeeded);
    minute.set_failed(counts.failed);
    minute.set_cancelled(counts.cancelled);
    minute.set_rejected(counts.rejected);
    minute.set_attempts(counts.attempts);
    minute.set_seconds_queued(counts.seconds_queued);
  }
  return record.SerializeAsString();
}

}  // namespace

ActivityCounts& ActivityCounts::operator+=(const ActivityCounts& other) {
  succeeded += other.succeeded;
  failed += other.failed;
  cancelled += other.cancelled;
  rejected += other.rejected;
  attempts += other.attempts;
  seconds_queued += other.seconds_queued;
  return *this;
}

ActivityCounts& activity_now(State& state, Pool& pool) {
  Activity& activity = pool.activity;
  const model::WallTime now = state.wall_now;
  if (activity.current != nullptr && now >= activity.current_since &&
      now < activity.current_since + kMinute) {
    return *activity.current;
  }
  Activity::Hour& hour = activity.hours[now / kHour % kHoursKept];
  if (hour.number != now / kHour) hour = {.number = now / kHour};
  hour.is_stored = false;
  state.activity_due = std::min(state.activity_due, state.now + kLongestUnstoredActivity);
  activity.current_since = now - now % kMinute;
  activity.current = &hour.minutes[now % kHour / kMinute];
  return *activity.current;
}

void count_end(State& state, const Task& task) {
  ActivityCounts& counts = activity_now(state, *task.pool());
  switch (task.state) {
    case v1::TASK_STATE_SUCCEEDED: ++counts.succeeded; break;
    case v1::TASK_STATE_CANCELLED:
    case v1::TASK_STATE_DISCARDED: ++counts.cancelled; break;
    default: ++counts.failed;
  }
}

std::vector<ActivityPeriod> activity_of(const State& state, const std::vector<Pool*>& pools,
                                        Duration span, Duration step) {
  const model::WallTime length = step.count();
  const std::int64_t count = (span.count() + length - 1) / length;
  const model::WallTime end = (state.wall_now / length + 1) * length;
  const model::WallTime start = end - count * length;
  std::vector<ActivityPeriod> periods(count);
  for (std::int64_t i = 0; i < count; ++i) periods[i].start = start + i * length;
  for (const Pool* pool : pools) {
    for (const auto& [place, hour] : pool->activity.hours) {
      const model::WallTime first = hour.number * kHour;
      for (model::WallTime time = std::max(start, first); time < std::min(end, first + kHour);
           time += kMinute) {
        periods[(time - start) / length].counts += hour.minutes[(time - first) / kMinute];
      }
    }
  }
  return periods;
}

void store_activity(State& state) {
  if (std::exchange(state.activity_due, Time::max()) == Time::max()) return;
  for (auto& [name, pool] : state.pools) {
    if (std::exchange(pool.activity.current, nullptr) == nullptr) continue;
    for (auto& [place, hour] : pool.activity.hours) {
      if (std::exchange(hour.is_stored, true)) continue;
      state.journal.note_record(store::RecordKind::kActivity, activity_record_name(pool, place),
                                encode_hour(hour));
    }
  }
}

void store_activity_if_due(State& state) {
  if (state.now >= state.activity_due || state.phase > Phase::kServing) store_activity(state);
}

void delete_activity(State& state, const Pool& pool) {
  for (const auto& [place, hour] : pool.activity.hours) {
    state.journal.note_record(store::RecordKind::kActivity, activity_record_name(pool, place),
                              std::nullopt);
  }
}

// Charts are not worth refusing to start for, so a damaged record is dropped.
void restore_activity(State& state, const std::string& name, const std::string& bytes) {
  const auto pool = state.pools.find(name.substr(0, name.find('/')));
  stored::Activity record;
  if (pool == state.pools.end() || !record.ParseFromString(bytes)) {
    return state.journal.note_record(store::RecordKind::kActivity, name, std::nullopt);
  }
  Activity::Hour& hour = pool->second.activity.hours[record.hour() % kHoursKept];
  hour.number = record.hour();
  for (const stored::Activity::Minute& minute : record.minutes()) {
    hour.minutes[minute.number() % hour.minutes.size()] = {
        minute.succeeded(), minute.failed(),   minute.cancelled(),
        minute.rejected(),  minute.attempts(), minute.seconds_queued()};
  }
}

}  // namespace poold::engine
