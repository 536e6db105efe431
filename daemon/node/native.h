#pragma once

#include <atomic>
#include <list>
#include <map>

#include "model/assignment.h"
#include "node/plugin.h"

// Handlers that run on a thread of the server: plugins, and `echo`.
namespace poold::node {

using NativeFunction = int (*)(poold_call*);
using Plugins = std::map<std::string, NativeFunction>;  // By file.

// Throws std::invalid_argument if a file is not a plugin of a known ABI version.
Plugins load_plugins(const config::Settings& settings);
// Null if the assignment is not a native call.
NativeFunction native_function(const model::Assignment& assignment, const Plugins& plugins);

// A slot while it runs native calls. Only its thread changes it, under the Exchange's lock.
struct NativeCall {
  NativeCall(model::Assignment first, NativeFunction its_function)
      : assignment(std::move(first)), function(its_function) {}

  // Holds the thread until the function returns. `start` is the present time.
  model::report::Ended run(model::Time start) const;

  model::Assignment assignment;
  NativeFunction function;
  std::atomic<model::StopCause> stop_cause{model::StopCause::kNone};
  std::list<NativeCall>::iterator place;
};

}  // namespace poold::node
