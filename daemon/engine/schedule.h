#pragma once

#include <absl/container/btree_set.h>

#include <map>
#include <set>

#include "cron/timetable.h"
#include "engine/task.h"
#include "model/caller.h"
#include "store/records.pb.h"

namespace poold::engine {

// See schedules.h.
struct Schedule {
  struct UnstoredRun {
    TaskPtr task;
    bool is_for_tick;
  };

  const std::string& name() const { return record.schedule().name(); }
  const v1::ScheduleSpec& spec() const { return record.schedule().spec(); }

  stored::Schedule record;
  std::optional<cron::Timetable> timetable;
  std::string why_no_timetable;
  cron::Seconds watched_since = 0;  // Ticks up to then passed while no server was there.
  Ticket ticket = 0;                // The commit that stores `record`.
  std::uint64_t changed_at = 0;     // See feed.h.

  bool is_run_due = false;  // A tick has come, and its task is not submitted yet.
  std::uint64_t missed_before_run = 0;
  TaskId replaced_run = 0;  // It has been told to stop.
  std::vector<UnstoredRun> unstored_runs;
};

inline bool is_listed_for(const model::Caller& caller, const Schedule& schedule) {
  return schedule.record.owner() == caller.owner || caller.may_see(schedule.spec().task().pool());
}

struct Schedules {
  std::map<std::string, Schedule> by_name;
  absl::btree_set<std::pair<cron::Seconds, std::string>> next_ticks;
  std::set<std::string> busy;     // With a run that is due or unstored.
  cron::Seconds latest_time = 0;  // That the wall clock has shown.
  std::map<std::string, stored::Token> tokens;
};

}  // namespace poold::engine
