#include "rpc/message_pieces.h"

#include <arpa/inet.h>
#include <google/protobuf/io/coded_stream.h>
#include <grpc/slice_buffer.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include <array>
#include <cstring>

namespace poold::rpc {

// gRPC's only use of this function is to copy a message's header from the front of a stream's
// buffer (chttp2/transport/frame_data.cc). Once the buffer holds as much as that copy announces, it
// drops five bytes and delivers the announced length. CMakeLists.txt gives POOLD_PEEK_SYMBOL.
void peek(grpc_slice_buffer* buffer, std::size_t size, void* out) asm("__real_" POOLD_PEEK_SYMBOL);
void peek_and_cut(grpc_slice_buffer* buffer, std::size_t size,
                  void* out) asm("__wrap_" POOLD_PEEK_SYMBOL);

namespace {

using Kind = PieceHeader::Kind;

// A flag byte and a big-endian length.
constexpr std::size_t kHeaderSize = 5;
// Each piece costs a turn of the loop.
constexpr std::size_t kSmallestContinuation = 128 << 10;

// No protobuf message starts with such a byte, as it would name field 0.
bool is_piece_kind(std::uint8_t byte) { return byte <= std::uint8_t(Kind::kContinuation); }

PieceHeader decode_header(const std::uint8_t* bytes) {
  std::uint32_t length = 0;
  std::memcpy(&length, bytes + 1, sizeof length);
  return {Kind(bytes[0]), ntohl(length)};
}

void encode_header(PieceHeader header, void* out) {
  const std::uint32_t length = htonl(static_cast<std::uint32_t>(header.remaining));
  std::memcpy(out, &header.kind, 1);
  std::memcpy(static_cast<char*>(out) + 1, &length, sizeof length);
}

// Gives gRPC five bytes to drop, so that the real header is delivered.
void pad_front(grpc_slice_buffer* buffer) {
  const grpc_slice first = grpc_slice_buffer_take_first(buffer);
  grpc_slice padded = grpc_slice_malloc(kHeaderSize + GRPC_SLICE_LENGTH(first));
  std::memcpy(GRPC_SLICE_START_PTR(padded) + kHeaderSize, GRPC_SLICE_START_PTR(first),
              GRPC_SLICE_LENGTH(first));
  grpc_slice_unref(first);
  grpc_slice_buffer_undo_take_first(buffer, padded);
}

}  // namespace

// Runs on any of gRPC's threads, with sole use of the buffer. The buffer is its only state.
void peek_and_cut(grpc_slice_buffer* buffer, std::size_t size, void* out) {
  std::array<std::uint8_t, kHeaderSize + 1> front{};
  peek(buffer, std::min(buffer->length, front.size()), front.data());
  std::memcpy(out, front.data(), size);
  if (!is_piece_kind(front[0])) return;  // gRPC fails the call.

  const PieceHeader header = decode_header(front.data());
  const std::size_t arrived = std::min(buffer->length - kHeaderSize, header.remaining);
  const bool is_small = header.remaining <= kLargestWholeMessage;
  const bool looks_like_piece = arrived > 0 && is_piece_kind(front[kHeaderSize]);
  if (header.kind == Kind::kPlain && is_small && !looks_like_piece) return;

  // A large message's first piece goes at once, before gRPC has widened the window for the rest.
  const bool is_due =
      arrived == header.remaining ||
      (header.kind == Kind::kContinuation ? arrived >= kSmallestContinuation : !is_small);
  if (!is_due) return encode_header({Kind::kPlain, header.remaining}, out);

  if (arrived < header.remaining) {
    encode_header({Kind::kContinuation, header.remaining - arrived},
                  grpc_slice_buffer_tiny_add(buffer, kHeaderSize));
  }
  pad_front(buffer);
  encode_header({Kind::kPlain, kHeaderSize + arrived}, out);
}

std::optional<PieceHeader> header_of_piece(grpc::ByteBuffer& delivered) {
  grpc::ProtoBufferReader bytes(&delivered);
  std::array<std::uint8_t, kHeaderSize> header{};
  if (!google::protobuf::io::CodedInputStream(&bytes).ReadRaw(header.data(), header.size()) ||
      !is_piece_kind(header[0])) {
    return std::nullopt;
  }
  return decode_header(header.data());
}

void append_piece(grpc::ByteBuffer& piece, std::string& message) {
  grpc::ProtoBufferReader bytes(&piece);
  bytes.Skip(kHeaderSize);
  const void* data = nullptr;
  for (int size = 0; bytes.Next(&data, &size);)
    message.append(static_cast<const char*>(data), size);
}

}  // namespace poold::rpc
