#include "poolctl/failure.h"

#include <grpcpp/support/status_code_enum.h>

#include "common/locations.h"
#include "common/posix.h"
#include "poolctl/print.h"
#include "poolctl/session.h"

namespace poold::ctl {
namespace {

struct Verdict {
  ExitStatus status;
  std::string advice;
};

Verdict verdict_on_transport(const client::Error& error) {
  const auto mentions = [&](const char* words) {
    return error.details().message().find(words) != std::string::npos;
  };
  if (error.code() == grpc::DEADLINE_EXCEEDED) return {kTimedOut};
  if (error.code() == grpc::RESOURCE_EXHAUSTED)
    return {kBadUsage, "the request is far above limits.max_payload_bytes"};
  if (error.code() != grpc::UNAVAILABLE) return {kFailure};
  if (mentions("Permission denied"))
    return {kNotPermitted, "only the socket's owner and group may use it"};
  if (mentions("handshake") || mentions("not in peer certificate")) {
    return {kUnreachable,
            "give the daemon's certificate with --ca-cert, and use a host name that is in it"};
  }
  if (mentions(user_socket().c_str()) && is_file_locked(lock_file_of(system_socket()))) {
    return {kUnreachable,
            fmt::format("start poold, or use the system's daemon with POOLD_ADDR=unix:{}",
                        system_socket().string())};
  }
  return {kUnreachable, "start poold, or name the daemon with --addr or POOLD_ADDR"};
}

Verdict verdict_on(const client::Error& error, bool can_wait_for_room) {
  switch (error.details().reason()) {
    case v1::ERROR_REASON_UNSPECIFIED: return verdict_on_transport(error);
    case v1::ERROR_REASON_INVALID_REQUEST:
    case v1::ERROR_REASON_TOO_LARGE:
    case v1::ERROR_REASON_REQUEST_ID_CONFLICT: return {kBadUsage};
    case v1::ERROR_REASON_SATURATED:
      if (!can_wait_for_room)
        return {kRejected, "try later, or raise the pool's limit with 'poolctl pool set'"};
      return {kRejected,
              "try later, add --wait-for-room, or enlarge the pool with 'poolctl pool set'"};
    case v1::ERROR_REASON_SHUT_DOWN:
      if (!error.details().message().starts_with("pool ")) return {kRejected};
      return {kRejected, "once a pool has terminated, 'poolctl pool create NAME' brings it back"};
    case v1::ERROR_REASON_AT_LIMIT: return {kRejected};
    case v1::ERROR_REASON_NOT_FOUND: return {kNotFound};
    case v1::ERROR_REASON_BAD_TOKEN:
      return {kNotPermitted,
              "an admin makes one with 'poolctl token create'; give it with --token-file or "
              "POOLD_TOKEN"};
    case v1::ERROR_REASON_NOT_PERMITTED: return {kNotPermitted};
    case v1::ERROR_REASON_RESTARTING:
    case v1::ERROR_REASON_STOPPING:
      return {kUnreachable, "unfinished durable tasks are kept for its next start"};
    case v1::ERROR_REASON_NOT_LEADER:
      return {kUnreachable, "give every server's address, as in --addr HOST:PORT,HOST:PORT"};
    case v1::ERROR_REASON_UNKNOWN_METHOD:
      return {kFailure, "upgrade the daemon, and then run 'poolctl restart'"};
    default: return {kFailure};
  }
}

}  // namespace

int report(const std::exception& error, bool can_wait_for_room) {
  Verdict verdict{dynamic_cast<const std::invalid_argument*>(&error) != nullptr ? kBadUsage
                                                                                : kFailure};
  if (const auto* refusal = dynamic_cast<const client::Error*>(&error))
    verdict = verdict_on(*refusal, can_wait_for_room);
  warn("{}", error.what());
  if (!verdict.advice.empty()) fmt::print(stderr, "  {}\n", verdict.advice);
  return verdict.status;
}

int report_refusal(std::uint64_t task, std::string_view verb, v1::Error error) {
  error.set_message(fmt::format("task {} was not {}: {}", task, verb, error.message()));
  return report(client::Error(error));
}

}  // namespace poold::ctl
