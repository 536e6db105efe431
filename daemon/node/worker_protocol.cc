#include "node/worker_protocol.h"

#include <fmt/format.h>

#include "common/text.h"
#include "common/units.h"

namespace poold::node {
namespace {

constexpr std::size_t kIdSize = 8;
constexpr std::size_t kLengthSize = 4;
constexpr std::size_t kHeaderSize = 1 + kIdSize + kLengthSize;

void put_big_endian(std::string& bytes, std::uint64_t number, std::size_t size) {
  while (size-- > 0) bytes += static_cast<char>(number >> (8 * size));
}

std::uint64_t get_big_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<std::uint8_t>(byte);
  return number;
}

}  // namespace

std::string encode_call(std::uint64_t task, std::string_view payload) {
  std::string bytes(1, WorkerFrame::kCall);
  put_big_endian(bytes, task, kIdSize);
  put_big_endian(bytes, payload.size(), kLengthSize);
  return bytes += payload;
}

std::optional<WorkerFrame> take_frame(std::string& received, std::uint64_t largest_body) {
  const std::string_view bytes = received;
  if (bytes.empty()) return std::nullopt;
  const auto kind = static_cast<WorkerFrame::Kind>(bytes[0]);
  if (kind != WorkerFrame::kReady && kind != WorkerFrame::kResult && kind != WorkerFrame::kError) {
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
  received = std::string(bytes.substr(kHeaderSize + size));
  return frame;
}

}  // namespace poold::node
