#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "common/units.h"
#include "poold/v1/task.pb.h"

// The frames between the daemon and a warm worker; docs/protocol.md specifies them.
namespace poold::node {

struct WorkerFrame {
  enum Kind : char {
    kReady = 'R',
    kCall = 'C',
    kResult = 'O',
    kError = 'E',
    // From version 2 on.
    kPermanentError = 'F',
    kTryLater = 'L',
    kDetails = 'D',
    kProgress = 'P',
  };

  Kind kind;
  std::uint64_t id;  // The task's, or in kReady the protocol's version.
  std::string body;
};

// How a worker has ended a call.
struct WorkerAnswer {
  bool has_succeeded = false;
  std::string result;  // Or the details of a failure.
  std::string reason;
  bool is_permanent = false;
  std::optional<Duration> retry_after;
};

inline constexpr std::uint64_t kNewestWorkerProtocol = 2;

class WorkerProtocolError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

std::string encode_call(std::uint64_t version, std::uint64_t task, std::uint32_t attempt,
                        std::string_view payload);

// Takes a worker's frame off the front of `received`, once all of it is there. Throws
// WorkerProtocolError as soon as the bytes cannot be a frame with a body within the limit.
std::optional<WorkerFrame> take_frame(std::string_view& received, std::uint64_t version,
                                      std::uint64_t largest_body);

// These two throw WorkerProtocolError if the body is too short. `details` go with a failure.
WorkerAnswer decode_answer(WorkerFrame frame, std::string details);
v1::CallProgress decode_progress(std::string_view body);

}  // namespace poold::node
