#include "engine/schedules.h"

#include <google/protobuf/util/message_differencer.h>

#include "config/schedule_rules.h"
#include "engine/schedule_runs.h"
#include "model/refusal.h"

namespace poold::engine {
namespace {

using cron::Seconds;

// A tick that is seen later than this was missed, as when the machine slept.
constexpr Seconds kLongestLateness = 60;
constexpr std::uint64_t kMostMissedCounted = 1000;
// As in Debian's cron, a clock that goes back by more was wrong, and its ticks come again.
constexpr Seconds kLongestStepBack = Seconds{3} * 3600;
// Timers run on the steady clock, and the wall clock can jump.
constexpr Duration kLongestTimeBetweenLooks = std::chrono::seconds(10);
constexpr Duration kPauseWhileCommitIsFull = std::chrono::milliseconds(10);

Seconds wall_seconds(const State& state) {
  return Duration(state.wall_now) / std::chrono::seconds(1);
}

v1::Schedule& view_of(Schedule& schedule) { return *schedule.record.mutable_schedule(); }

void store_schedule(State& state, Schedule& schedule) {
  state.journal.note_record(store::RecordKind::kSchedule, schedule.name(),
                            schedule.record.SerializeAsString());
  schedule.ticket = state.journal.latest();
  note_schedule_change(state, &schedule);
}

void note_outcome(const State& state, Schedule& schedule, std::string_view outcome) {
  view_of(schedule).set_last_outcome(as_message(outcome));
  set_time(view_of(schedule).mutable_last_outcome_time(), Duration(state.wall_now));
}

void set_run_due(State& state, Schedule& schedule, bool is_due) {
  schedule.record.set_is_run_due(schedule.is_run_due = is_due);
  if (is_due) state.schedules.busy.insert(schedule.name());
}

void disarm(State& state, Schedule& schedule) {
  state.schedules.next_ticks.erase({view_of(schedule).next_time().seconds(), schedule.name()});
  view_of(schedule).clear_next_time();
}

// From now on, but never for a tick that it has had.
void arm(State& state, Schedule& schedule) {
  disarm(state, schedule);
  schedule.record.set_done_until(std::max(wall_seconds(state), schedule.record.done_until()));
  if (view_of(schedule).state() != v1::SCHEDULE_STATE_ACTIVE || !schedule.timetable) return;
  if (const auto next = schedule.timetable->tick_after(schedule.record.done_until())) {
    view_of(schedule).mutable_next_time()->set_seconds(*next);
    state.schedules.next_ticks.emplace(*next, schedule.name());
  }
}

Schedule& add_schedule(State& state, const std::string& name) {
  Schedule& schedule = state.schedules.by_name[name];
  view_of(schedule).set_name(name);
  view_of(schedule).set_state(v1::SCHEDULE_STATE_ACTIVE);
  set_time(view_of(schedule).mutable_create_time(), Duration(state.wall_now));
  return schedule;
}

// Unless the times change, the next tick stays, and may be one that was missed.
void configure_schedule(State& state, Schedule& schedule, const config::ScheduleSettings& wanted) {
  const bool has_new_times = wanted.spec.cron() != schedule.spec().cron() ||
                             wanted.spec.time_zone() != schedule.spec().time_zone();
  *view_of(schedule).mutable_spec() = wanted.spec;
  schedule.timetable = wanted.timetable;
  if (has_new_times) arm(state, schedule);
  store_schedule(state, schedule);
}

void remove_schedule(State& state, Schedule& schedule) {
  const std::string name = schedule.name();
  disarm(state, schedule);
  state.schedules.busy.erase(name);
  state.schedules.by_name.erase(name);
  state.journal.note_record(store::RecordKind::kSchedule, name, std::nullopt);
  note_schedule_change(state, nullptr);
}

void require_room_for_schedule(const State& state, const model::Caller& caller) {
  const auto& all = state.schedules.by_name;
  if (all.size() >= config::kMostSchedules) {
    model::refuse(v1::ERROR_REASON_AT_LIMIT, "there are {} schedules, which is the most",
                  all.size());
  }
  const auto own = std::ranges::count_if(
      all, [&](const auto& entry) { return entry.second.record.owner() == caller.owner; });
  if (caller.is_admin() || std::cmp_less(own, config::kMostSchedulesOfOne)) return;
  model::refuse(v1::ERROR_REASON_AT_LIMIT, "{} has {} schedules, which is the most for one owner",
                caller.describe(), own);
}

std::string describe_missed(std::uint64_t count) {
  if (count == 1) return "a tick was missed";
  return fmt::format("{}{} ticks were missed", count < kMostMissedCounted ? "" : "at least ",
                     count);
}

void note_run(State& state, Schedule& schedule, const TaskPtr& run, bool is_for_tick) {
  v1::Schedule& view = view_of(schedule);
  view.set_last_task_id(run->id);
  view.set_run_count(view.run_count() + 1);
  schedule.record.set_last_submit_time(run->submit_time);
  schedule.record.set_was_refused(false);
  const std::string cause = !is_for_tick ? " on request"
                            : schedule.missed_before_run > 0
                                ? " after " + describe_missed(schedule.missed_before_run)
                                : "";
  note_outcome(state, schedule, fmt::format("submitted task {}{}", run->id, cause));
  if (!run->durable) return;
  schedule.unstored_runs.push_back({run, is_for_tick});
  state.schedules.busy.insert(schedule.name());
}

void note_skip(const State& state, Schedule& schedule, std::string_view why) {
  view_of(schedule).set_skipped_count(view_of(schedule).skipped_count() + 1);
  note_outcome(state, schedule, fmt::format("skipped, as {}", why));
}

// Deals with all the ticks up to now as one.
void tick(State& state, Schedule& schedule) {
  if (!why_stopped(state, schedule).empty()) return disarm(state, schedule);
  const cron::Timetable& timetable = *schedule.timetable;
  const Seconds now = wall_seconds(state);
  const Seconds first = view_of(schedule).next_time().seconds();
  const Seconds missed_until = std::max(now - kLongestLateness, schedule.watched_since);
  std::uint64_t missed = 0;
  for (std::optional next = first; next && *next <= missed_until && missed < kMostMissedCounted;
       next = timetable.tick_after(*next)) {
    ++missed;
  }
  const bool is_on_time =
      missed == 0 || timetable.tick_after(missed_until).value_or(now + 1) <= now;
  state.work_left -= static_cast<int>(missed);
  view_of(schedule).set_missed_count(view_of(schedule).missed_count() + missed);
  arm(state, schedule);

  if (!is_on_time && schedule.spec().missed() == v1::MISSED_SKIP) {
    note_outcome(state, schedule, describe_missed(missed) + ", and not made up for");
  } else if (schedule.is_run_due) {
    note_skip(state, schedule, "the run of an earlier tick was still to be submitted");
  } else {
    schedule.missed_before_run = missed;
    set_run_due(state, schedule, true);
  }
}

// Drops the runs that are stored now, and takes back those that the store has refused.
void review_unstored_runs(State& state, Schedule& schedule) {
  std::erase_if(schedule.unstored_runs, [&](const Schedule::UnstoredRun& run) {
    if (!run.task->withdrawn) return run.task->has_row;
    view_of(schedule).set_run_count(view_of(schedule).run_count() - 1);
    view_of(schedule).clear_last_task_id();
    note_outcome(state, schedule, "its task could not be stored: " + state.journal.failure());
    if (run.is_for_tick && view_of(schedule).state() == v1::SCHEDULE_STATE_ACTIVE) {
      set_run_due(state, schedule, true);
    }
    store_schedule(state, schedule);
    return true;
  });
}

// Whether no later server could submit the due run again, were it submitted now.
bool is_safe_to_submit(State& state, Schedule& schedule) {
  const auto pool = state.pools.find(schedule.spec().task().pool());
  if (pool == state.pools.end() || pool->second.config().durable()) return true;
  if (schedule.record.is_run_due()) {
    schedule.record.set_is_run_due(false);
    store_schedule(state, schedule);
  }
  return state.journal.is_committed(schedule.ticket);
}

void submit_due_run(State& state, Schedule& schedule) {
  const v1::Overlap overlap = schedule.spec().overlap();
  const Task* last = overlap == v1::OVERLAP_ALLOW ? nullptr : unfinished_run(state, schedule);
  try {
    if (last != nullptr && overlap == v1::OVERLAP_REPLACE)
      return replace_run(state, schedule, *last);
    if (last != nullptr) {
      note_skip(state, schedule, fmt::format("task {} had not ended", last->id));
    } else if (!state.journal.trouble().empty() || !is_safe_to_submit(state, schedule)) {
      return;
    } else {
      note_run(state, schedule, submit_run(state, schedule), /*is_for_tick=*/true);
    }
  } catch (const model::Refusal& refusal) {
    view_of(schedule).set_refused_count(view_of(schedule).refused_count() + 1);
    schedule.record.set_was_refused(true);
    note_outcome(state, schedule, "refused: " + refusal.error().message());
  }
  --state.work_left;
  set_run_due(state, schedule, false);
  store_schedule(state, schedule);
}

void follow_the_clock(State& state) {
  const Seconds now = wall_seconds(state);
  Seconds& latest = state.schedules.latest_time;
  if (latest > now + kLongestStepBack) {
    for (auto& [name, schedule] : state.schedules.by_name) {
      schedule.watched_since = 0;
      schedule.record.set_done_until(now);
      arm(state, schedule);
      store_schedule(state, schedule);
    }
    latest = now;
  }
  latest = std::max(latest, now);
}

}  // namespace

Schedule& create_schedule(State& state, const model::Caller& caller, const std::string& name,
                          const config::ScheduleSettings& wanted) {
  check_scheduled_task(state, caller, wanted.spec.task());
  if (state.schedules.by_name.contains(name)) {
    model::refuse(v1::ERROR_REASON_ALREADY_EXISTS, "there is a schedule named {} already", name);
  }
  require_room_for_schedule(state, caller);
  Schedule& schedule = add_schedule(state, name);
  view_of(schedule).set_owner(caller.token.name());
  schedule.record.set_owner(caller.owner);
  if (caller.uid) schedule.record.set_owner_uid(*caller.uid);
  configure_schedule(state, schedule, wanted);
  return schedule;
}

void delete_schedule(State& state, Schedule& schedule) {
  if (view_of(schedule).from_file()) {
    model::refuse(
        v1::ERROR_REASON_WRONG_STATE,
        "schedule {} is in the configuration file; remove it there and reload, or pause it",
        schedule.name());
  }
  const bool frees_name = state.settings->schedules.contains(schedule.name());
  remove_schedule(state, schedule);
  if (frees_name) apply_file_to_schedules(state);
}

void set_paused(State& state, Schedule& schedule, bool is_paused) {
  if (!is_paused) require_not_stopped(state, schedule);
  const auto wanted = is_paused ? v1::SCHEDULE_STATE_PAUSED : v1::SCHEDULE_STATE_ACTIVE;
  if (view_of(schedule).state() == wanted) return;
  view_of(schedule).set_state(wanted);
  set_run_due(state, schedule, false);
  arm(state, schedule);
  store_schedule(state, schedule);
}

TaskPtr run_schedule(State& state, Schedule& schedule) {
  const v1::Overlap overlap = schedule.spec().overlap();
  const Task* last = overlap == v1::OVERLAP_ALLOW ? nullptr : unfinished_run(state, schedule);
  // A stopped schedule goes on to its refusal, and cancels nothing.
  if (last != nullptr && why_stopped(state, schedule).empty()) {
    if (overlap == v1::OVERLAP_SKIP) {
      model::refuse(v1::ERROR_REASON_WRONG_STATE,
                    "the last run of schedule {}, task {}, has not ended", schedule.name(),
                    last->id);
    }
    replace_run(state, schedule, *last);
    return {};
  }
  TaskPtr run = submit_run(state, schedule);
  note_run(state, schedule, run, /*is_for_tick=*/false);
  store_schedule(state, schedule);
  return run;
}

void restore_schedule(State& state, Schedule stored) {
  Schedules& all = state.schedules;
  Schedule& schedule = all.by_name[stored.name()];
  schedule = std::move(stored);
  schedule.watched_since = wall_seconds(state);
  all.latest_time = std::max(all.latest_time, schedule.record.done_until());
  set_run_due(state, schedule, schedule.record.is_run_due());
  if (schedule.timetable && view_of(schedule).has_next_time()) {
    all.next_ticks.emplace(view_of(schedule).next_time().seconds(), schedule.name());
  }
}

void apply_file_to_schedules(State& state) {
  auto& all = state.schedules.by_name;
  for (auto next = all.begin(); next != all.end();) {
    Schedule& schedule = (next++)->second;
    if (view_of(schedule).from_file() && !state.settings->schedules.contains(schedule.name())) {
      remove_schedule(state, schedule);
    }
  }
  for (const auto& [name, wanted] : state.settings->schedules) {
    if (!all.contains(name)) view_of(add_schedule(state, name)).set_from_file(true);
    Schedule& schedule = all.at(name);
    if (view_of(schedule).from_file() &&
        !google::protobuf::util::MessageDifferencer::Equals(schedule.spec(), wanted.spec)) {
      configure_schedule(state, schedule, wanted);
    }
  }
}

void advance_schedules(State& state) {
  Schedules& all = state.schedules;
  if (all.by_name.empty()) return;
  const auto can_go_on = [&] {
    return state.phase == Phase::kServing && state.can_work() &&
           state.journal.has_room_for_records();
  };
  follow_the_clock(state);
  while (!all.next_ticks.empty() && all.next_ticks.begin()->first <= wall_seconds(state) &&
         can_go_on()) {
    Schedule& schedule = all.by_name.at(all.next_ticks.begin()->second);
    tick(state, schedule);
    store_schedule(state, schedule);
    --state.work_left;
  }
  for (auto name = all.busy.begin(); name != all.busy.end();) {
    Schedule& schedule = all.by_name.at(*name);
    // In any case, as the next commit must not say that a refused run was made.
    review_unstored_runs(state, schedule);
    if (schedule.is_run_due && can_go_on()) submit_due_run(state, schedule);
    const bool is_busy = schedule.is_run_due || !schedule.unstored_runs.empty();
    name = is_busy ? std::next(name) : all.busy.erase(name);
  }
}

Time next_look_at_schedules(const State& state) {
  const auto& ticks = state.schedules.next_ticks;
  if (ticks.empty() || state.phase != Phase::kServing) return Time::max();
  const Seconds next = std::min(ticks.begin()->first, wall_seconds(state) + kLongestLateness);
  const Duration left = std::chrono::seconds(next) - Duration(state.wall_now);
  return state.now + (left > Duration::zero() ? std::min(left, kLongestTimeBetweenLooks)
                                              : kPauseWhileCommitIsFull);
}

}  // namespace poold::engine
