#pragma once

#include <exception>

#include "client/client.h"

namespace poold::ctl {

// Scripts rely on these.
enum ExitStatus {
  kSuccess = 0,
  kFailure = 1,
  kBadUsage = 2,
  kRejected = 3,
  kNotFound = 4,
  kUnreachable = 5,
  kNotPermitted = 6,
  kTimedOut = 124,
  kRunFailure = 125,
  kNotExecutable = 126,
  kProgramNotFound = 127,
  kSignalBase = 128,
};

// Prints the error and what to do about it, and returns the exit status for it.
// `can_wait_for_room` is for a verb that would wait if it were given --wait-for-room.
int report(const std::exception& error, bool can_wait_for_room = false);
// The same for one task of many that the daemon refused. `verb` is as in "was not retried".
int report_refusal(std::uint64_t task, std::string_view verb, v1::Error error);

}  // namespace poold::ctl
