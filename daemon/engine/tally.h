#pragma once

#include <map>
#include <string>

#include "engine/task.h"
#include "model/histogram.h"

// What the engine notes of ended tasks for those who watch it: figures by handler, and log lines.
namespace poold::engine {

struct State;

struct HandlerFigures {
  store::StateCounts ended{};
  model::Histogram run_time;     // Of each task's last attempt.
  std::uint64_t unfinished = 0;  // Only from figures_by_handler().
};

using FiguresByHandler = std::map<std::string, HandlerFigures, std::less<>>;

struct Tally {
  FiguresByHandler handlers;
  // Failures are logged within a rate.
  Time window_end;
  int logged_in_window = 0;
  std::uint64_t not_logged = 0;
};

// For a task that has just ended, and still has its pool.
void tally_end(State& state, const Task& task);

// The first 200 handlers that are met have their own, and the rest share those of "(other)".
FiguresByHandler figures_by_handler(const State& state);
// How long the pool's oldest queued task has been in the queue. Zero if there is none.
Duration longest_wait(const State& state, const Pool& pool);

}  // namespace poold::engine
