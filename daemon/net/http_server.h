#pragma once

#include <functional>
#include <memory>

#include "common/posix.h"
#include "net/http_exchange.h"

namespace poold::net {

// Serves HTTP/1.1 with libmicrohttpd. One thread of its own holds every connection, so an idle or
// slow client delays no other.
class HttpServer {
 public:
  // Its functions run on the server's thread.
  struct Options {
    const char* thread_name;
    // Each takes a descriptor and up to 32 KiB. Further clients take the place of one that is
    // idle or slow to send, or wait in the backlog.
    std::size_t most_connections;
    // Called once a request's head is here.
    std::function<void(const HttpExchangePtr&)> handler;
    // For TLS: what to show the next client.
    std::function<KeyPair()> certificate;
  };

  // Throws std::runtime_error.
  HttpServer(Fd listener, Options options);
  ~HttpServer();

  // Takes no more connections, and waits that long for open requests to end. For another thread.
  void drain(Duration patience);

 private:
  class Loop;
  const std::unique_ptr<Loop> loop_;
};

}  // namespace poold::net
