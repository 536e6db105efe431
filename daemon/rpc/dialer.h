#pragma once

#include <memory>

#include "fleet/connection.h"
#include "rpc/loop.h"

namespace poold::rpc {

// A node's gRPC: it makes Join calls, and listens nowhere. It lives as long as the process.
class Dialer {
 public:
  // Starts the loop.
  explicit Dialer(Loop& loop);
  ~Dialer();

  // A fleet::Dial.
  std::unique_ptr<fleet::Connection> dial(const std::string& address, const config::Join& join,
                                          fleet::Connection::Events events);

  // Throws std::invalid_argument unless the files hold a token and a certificate.
  static void check_credentials(const config::Join& join);

 private:
  std::unique_ptr<grpc::CompletionQueue> queue_;
};

}  // namespace poold::rpc
