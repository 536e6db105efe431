#pragma once

#include <deque>
#include <functional>

#include "rpc/call.h"

namespace poold::rpc {

// Has the call's inbox watch the first tasks of `ids`, and removes those from it. Tasks that have
// ended are read from the store, so it stops after about a message's worth of them.
//
// `find` runs on a helper thread. It returns null to pass over an id.
Co<> watch_some(Call& call, std::deque<task::TaskId>& ids,
                const std::function<task::TaskPtr(task::TaskId)>& find);

}  // namespace poold::rpc
