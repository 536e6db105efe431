#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

// The frames between the daemon and a warm worker; docs/handlers.md specifies them.
namespace poold::node {

struct WorkerFrame {
  enum Kind : char { kReady = 'R', kCall = 'C', kResult = 'O', kError = 'E' };

  Kind kind;
  std::uint64_t id;  // The task's, or in kReady the protocol's version.
  std::string body;
};

inline constexpr std::uint64_t kWorkerProtocolVersion = 1;

class WorkerProtocolError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

std::string encode_call(std::uint64_t task, std::string_view payload);

// Takes a worker's frame off the front of `received`, once all of it is there. Throws
// WorkerProtocolError as soon as the bytes cannot be a frame with a body within the limit.
std::optional<WorkerFrame> take_frame(std::string& received, std::uint64_t largest_body);

}  // namespace poold::node
