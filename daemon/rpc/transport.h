#pragma once

#include <memory>

#include "rpc/stream.h"

// All that touches gRPC's library, apart from the loop. Calls come through its generic service, so
// that a caller is authenticated before a byte of its request is read.
namespace poold::rpc {

class Transport {
 public:
  // Starts the loop.
  explicit Transport(Intake& intake);
  ~Transport();

  // Whether Stream::connection() is sure to keep its promise. Later releases of gRPC close the
  // descriptor while calls remain, which could then be taken for those of the next connection.
  static bool can_tell_connections_apart();

  // Takes over a connected socket. Thread-safe.
  void serve(int listener, int connection, bool over_tls);
  // Returns once the calls have ended and their last bytes are sent. Cancels them after `patience`.
  void shut_down(Duration patience);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace poold::rpc
