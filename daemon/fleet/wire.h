#pragma once

#include <algorithm>

#include "fleet/protocol.pb.h"
#include "model/assignment.h"

// What both ends of protocol.proto agree on.
namespace poold::fleet {

inline constexpr const char* kJoinMethod = "/poold.wire.Fleet/Join";
inline constexpr std::uint32_t kOldestVersion = 1;
inline constexpr std::uint32_t kNewestVersion = 2;
inline constexpr std::uint32_t kFirstVersionWithRolls = 2;

// The longest that a node's greeting, or the answer to it, may take.
inline constexpr Duration kPatienceWithGreeting = std::chrono::seconds(10);

inline Duration heartbeat_interval(Duration lease) {
  return std::min<Duration>(lease / 10, std::chrono::seconds(3));
}
// This leaves most of a lease for making a new connection.
inline Duration longest_silence(Duration lease) { return lease / 3; }

static_assert(static_cast<int>(model::StopCause::kDaemonStop) == wire::STOP_CAUSE_DAEMON_STOP &&
              static_cast<int>(model::StopCause::kTimeout) == wire::STOP_CAUSE_TIMEOUT &&
              static_cast<int>(model::StopCause::kShutdownNow) == wire::STOP_CAUSE_SHUTDOWN_NOW &&
              static_cast<int>(model::StopCause::kCancel) == wire::STOP_CAUSE_CANCEL);

inline model::AttemptId id_of(const wire::AttemptId& id) { return {id.task(), id.number()}; }

inline void set_id(wire::AttemptId* message, model::AttemptId id) {
  message->set_task(id.task);
  message->set_number(id.number);
}

}  // namespace poold::fleet
