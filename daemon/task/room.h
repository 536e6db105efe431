#pragma once

#include "task/state.h"

// Hands out a pool's free places to those who wait for one.
namespace poold::task {

// For a WAITING task with nothing left to wait for but room.
void make_due(State& state, const TaskPtr& task);

void join_line(State& state, Pool& pool, const std::shared_ptr<Submission>& submission);
void leave_line(Submission& submission);

// Call it whenever room may have appeared, or the pool's answer to those in line has changed.
void fill_room(State& state, Pool& pool);

}  // namespace poold::task
