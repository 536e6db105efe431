#pragma once

#include "engine/state.h"
#include "model/caller.h"

// Schedules, and their ticks. Each tick makes at most one task, whatever happens to the server:
//
// - A tick moves the schedule's record on, and marks a run as due.
// - A durable run is stored in the commit that clears the mark. If that is refused, it is due
// again.
// - Any other run could start before a commit, so it waits until its tick is stored without a mark.
//
// Functions that can refuse throw a Refusal, and then have changed nothing.
namespace poold::engine {

// The spec must be complete; see config/schedule_rules.h.
Schedule& create_schedule(State& state, const model::Caller& caller, const std::string& name,
                          const config::ScheduleSettings& wanted);
void delete_schedule(State& state, Schedule& schedule);
void set_paused(State& state, Schedule& schedule, bool is_paused);
// Submits a run now, and returns it. Null if the last run has to end first, which it has been told.
TaskPtr run_schedule(State& state, Schedule& schedule);

// Takes up a stored schedule, which has its record and timetable.
void restore_schedule(State& state, Schedule stored);
// A schedule that the API made keeps its name, and the file's waits until that one is deleted.
void apply_file_to_schedules(State& state);

// These two are for step().
void advance_schedules(State& state);
Time next_look_at_schedules(const State& state);

}  // namespace poold::engine
