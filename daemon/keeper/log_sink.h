#pragma once

#include <spdlog/common.h>

#include <cstdint>

namespace poold {

// Writes the log to standard error on a thread of its own, so that a pipe that nobody reads stops
// nothing. A line is normally written before the call that logs it returns, but once standard
// error is slow, lines are queued, and when the queue is full they are dropped and counted.
spdlog::sink_ptr stderr_sink();

std::uint64_t dropped_log_lines();

// Gives the queued lines up to a second to be written. Call it before exiting.
void flush_log();

}  // namespace poold
