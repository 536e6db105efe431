#pragma once

#include "config/command_line.h"

namespace poold {

// poold --import: copies a state folder into the shared store, and says what it held or what went
// wrong. It runs without a keeper. Returns the exit status.
int import_state(const config::CommandLine& command_line);

}  // namespace poold
