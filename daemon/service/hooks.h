#pragma once

#include "service/tasks.h"

// Runs the file's hooks when the engine says so.
namespace poold::service {

// From now on, and for as long as the driver lives.
void serve_hooks(Driver& driver, store::Store& store, node::Node& node);

// The hooks that are failing, or have lost something. Never blocks.
std::vector<std::string> hook_warnings(Driver& driver, const Caller& caller);

}  // namespace poold::service
