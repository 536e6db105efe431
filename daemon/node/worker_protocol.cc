#include "node/worker_protocol.h"

#include <fmt/format.h>

#include "common/text.h"
#include "model/assignment.h"

namespace poold::node {
namespace {

constexpr std::size_t kIdSize = 8;
constexpr std::size_t kLengthSize = 4;
constexpr std::size_t kHeaderSize = 1 + kIdSize + kLengthSize;
constexpr std::size_t kAttemptSize = 4;
constexpr std::size_t kNumberSize = 8;

void put_big_endian(std::string& bytes, std::uint64_t number, std::size_t size) {
  while (size-- > 0) bytes += static_cast<char>(number >> (8 * size));
}

std::uint64_t get_big_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<std::uint8_t>(byte);
  return number;
}

std::uint64_t take_number(std::string_view& body, WorkerFrame::Kind kind) {
  if (body.size() < kNumberSize) {
    throw WorkerProtocolError(fmt::format("its {} frame is too short", static_cast<char>(kind)));
  }
  return get_big_endian(std::exchange(body, body.substr(kNumberSize)).substr(0, kNumberSize));
}

bool is_from_worker(WorkerFrame::Kind kind, std::uint64_t version) {
  switch (kind) {
    case WorkerFrame::kReady:
    case WorkerFrame::kResult:
    case WorkerFrame::kError: return true;
    case WorkerFrame::kPermanentError:
    case WorkerFrame::kTryLater:
    case WorkerFrame::kDetails:
    case WorkerFrame::kProgress: return version >= 2;
    default: return false;
  }
}

}  // namespace

std::string encode_call(std::uint64_t version, std::uint64_t task, std::uint32_t attempt,
                        std::string_view payload) {
  const std::size_t attempt_size = version >= 2 ? kAttemptSize : 0;
  std::string bytes(1, WorkerFrame::kCall);
  put_big_endian(bytes, task, kIdSize);
  put_big_endian(bytes, attempt_size + payload.size(), kLengthSize);
  put_big_endian(bytes, attempt, attempt_size);
  return bytes += payload;
}

std::optional<WorkerFrame> take_frame(std::string_view& received, std::uint64_t version,
                                      std::uint64_t largest_body) {
  const std::string_view bytes = received;
  if (bytes.empty()) return std::nullopt;
  const auto kind = static_cast<WorkerFrame::Kind>(bytes[0]);
  if (!is_from_worker(kind, version)) {
    throw WorkerProtocolError(
        fmt::format("it sent '{}', which is not a frame", printable(bytes.substr(0, 40))));
  }
  if (bytes.size() < kHeaderSize) return std::nullopt;
  const std::uint64_t size = get_big_endian(bytes.substr(1 + kIdSize, kLengthSize));
  if (size > largest_body) {
    throw WorkerProtocolError(fmt::format("it announced {}, above limits.max_payload_bytes ({})",
                                          format_size(size), format_size(largest_body)));
  }
  if (bytes.size() < kHeaderSize + size) return std::nullopt;
  WorkerFrame frame{kind, get_big_endian(bytes.substr(1, kIdSize)),
                    std::string(bytes.substr(kHeaderSize, size))};
  received.remove_prefix(kHeaderSize + size);
  return frame;
}

WorkerAnswer decode_answer(WorkerFrame frame, std::string details) {
  if (frame.kind == WorkerFrame::kResult) {
    return {.has_succeeded = true, .result = std::move(frame.body)};
  }
  WorkerAnswer answer{.result = std::move(details),
                      .is_permanent = frame.kind == WorkerFrame::kPermanentError};
  std::string_view reason = frame.body;
  if (frame.kind == WorkerFrame::kTryLater) {
    using std::chrono::milliseconds;
    constexpr std::uint64_t kLongest = milliseconds(model::kLongestRetryAfter).count();
    answer.retry_after = milliseconds(std::min(take_number(reason, frame.kind), kLongest));
    if (reason.empty()) reason = "the handler asked to be tried later";
  }
  answer.reason = reason.empty() ? "the handler failed" : reason;
  return answer;
}

v1::CallProgress decode_progress(std::string_view body) {
  v1::CallProgress progress;
  progress.set_done(take_number(body, WorkerFrame::kProgress));
  progress.set_total(take_number(body, WorkerFrame::kProgress));
  progress.set_message(as_message(body));
  return progress;
}

}  // namespace poold::node
