#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <cstddef>
#include <optional>
#include <string>

// gRPC 1.51 buffers a message whole, and inflates it whole, before it checks the size, and has no
// option or callback for either. So the server is linked with a wrapper around the function with
// which gRPC looks at a message's header. It has gRPC deliver a large or compressed message as a
// series of pieces, each behind a header of its own. While the server asks for no further piece,
// HTTP/2's flow control holds the sender back.
namespace poold::rpc {

// Larger ones come in pieces.
inline constexpr std::size_t kLargestWholeMessage = 64 << 10;

struct PieceHeader {
  // The first two are gRPC's own flags, and start a message.
  enum class Kind : unsigned char { kPlain, kCompressed, kContinuation };

  Kind kind;
  std::size_t remaining;  // Bytes of the message, from this piece on.
};

// Nothing if what gRPC has delivered is a whole message.
std::optional<PieceHeader> header_of_piece(grpc::ByteBuffer& delivered);
// Appends what follows the header.
void append_piece(grpc::ByteBuffer& piece, std::string& message);

}  // namespace poold::rpc
