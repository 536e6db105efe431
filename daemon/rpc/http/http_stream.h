#pragma once

#include <memory>
#include <optional>
#include <string>

#include "net/http_exchange.h"
#include "rpc/stream.h"

namespace poold::rpc {

// How one call looks in HTTP. Its messages are in protobuf's binary form. For the HTTP server's
// thread, so that JSON never holds up the loop. What cannot be converted throws a Refusal.
class HttpCodec {
 public:
  explicit HttpCodec(net::HttpExchangePtr its_exchange) : exchange(std::move(its_exchange)) {}
  virtual ~HttpCodec() = default;

  virtual std::string request_from(std::string body) = 0;
  virtual void write(const std::string& message, std::function<void()> taken) = 0;
  // Only the first of these two counts. `code` is gRPC's.
  virtual void finish(std::optional<std::string> last_message) = 0;
  virtual void fail(int code, const v1::Error& error) = 0;

  void refuse(const v1::Error& error);

  const net::HttpExchangePtr exchange;
};

// Hands the codec's exchange to the intake, as a Stream that calls this method. For the HTTP
// server's thread.
void start_http_call(Intake& intake, std::string method, std::shared_ptr<HttpCodec> codec);

}  // namespace poold::rpc
