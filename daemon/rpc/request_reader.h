#pragma once

#include <google/protobuf/message.h>
#include <grpcpp/support/byte_buffer.h>

#include <optional>
#include <string>

#include "poold/v1/error.pb.h"
#include "rpc/message_pieces.h"
#include "rpc/receive_budget.h"

namespace poold::rpc {

// Makes one call's requests from what gRPC delivers, within the limit on a message and the budget
// for all of them. For the loop's thread.
class RequestReader {
 public:
  class Source {
   public:
    // Reads into buffer(), and then calls take_delivery().
    virtual void read_piece() = 0;
    // parse() will now give the request, or throw why there is none.
    virtual void on_request() = 0;

   protected:
    ~Source() = default;
  };

  RequestReader(Source& source, ReceiveBudget& budget, std::size_t largest)
      : source_(source), budget_(budget), largest_(largest) {}

  grpc::ByteBuffer& buffer() { return delivered_; }
  void take_delivery();
  // Throws a Refusal.
  void parse(google::protobuf::Message& message);
  // Frees the memory, and ignores further deliveries.
  void close();

  // Whether parse() has refused a message for its length.
  bool was_oversized() const { return was_oversized_; }

 private:
  void take_piece(PieceHeader header);
  void require_within_limit(std::size_t bytes);
  std::string inflate(const std::string& compressed);
  void fail(v1::Error error);
  bool is_partial() const { return assembled_.size() < size_; }

  Source& source_;
  ReceiveBudget& budget_;
  const std::size_t largest_;
  grpc::ByteBuffer delivered_;
  // The request that comes in pieces, if any.
  std::optional<PieceHeader::Kind> kind_;
  std::size_t size_ = 0;
  std::string assembled_;
  std::optional<ReceiveBudget::Reservation> reservation_;

  std::optional<v1::Error> failure_;
  bool is_closed_ = false;
  bool was_oversized_ = false;
};

// These three are also for other transports. The first throws a Refusal.
void parse_request(const std::string& bytes, google::protobuf::Message& message);
v1::Error oversized_request(std::size_t largest);
v1::Error stalled_request();

// Keeps protobuf's log for the refusals of parse(), as only there does it name a bad field.
void capture_protobuf_log();

}  // namespace poold::rpc
