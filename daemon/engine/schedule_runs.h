#pragma once

#include "engine/state.h"
#include "model/caller.h"

// One run of a schedule: whose rights it has, and how it meets the run before.
namespace poold::engine {

// Keeps the engine's copy of a token, with which that token's schedules stop. An absent record is
// a token that was revoked.
void note_token(State& state, const std::string& name, const std::optional<std::string>& record);
// Empty unless the schedule will never run again.
std::string why_stopped(const State& state, const Schedule& schedule);
// Throws a Refusal with that reason.
void require_not_stopped(const State& state, const Schedule& schedule);

// Throws the Refusal that the caller would get for submitting the task, whatever the pool's load.
void check_scheduled_task(State& state, const model::Caller& caller, const v1::TaskSpec& task);

// Null if the last run has ended.
Task* unfinished_run(const State& state, const Schedule& schedule);
// Cancels that run, unless it has been already. Throws a Refusal instead if the next run would meet
// one, whatever the load.
void replace_run(State& state, Schedule& schedule, const Task& run);
// Submits the schedule's task as its creator, or throws a Refusal.
TaskPtr submit_run(State& state, const Schedule& schedule);

}  // namespace poold::engine
