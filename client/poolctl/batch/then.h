#pragma once

#include <cstdint>
#include <vector>

#include "client/client.h"

namespace poold::ctl {

// Submits the command of --then as a task that waits for these to end, and returns its id. If the
// batch has a request id, the same command after the same tasks is submitted only once.
std::uint64_t submit_follow_up(client::Client& daemon, v1::TaskSpec command,
                               const v1::TaskSpec& batch, std::vector<std::uint64_t> ids);

}  // namespace poold::ctl
