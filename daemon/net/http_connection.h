#pragma once

#include <asio/io_context.hpp>
#include <chrono>
#include <functional>
#include <memory>

#include "net/http_exchange.h"

struct MHD_Connection;

namespace poold::net {

// One client's connection, with what libmicrohttpd leaves to its user: a deadline that trickling
// bytes do not put off, and noticing a client who leaves while the connection is suspended. For the
// server's thread.
class HttpConnection {
 public:
  using Time = std::chrono::steady_clock::time_point;
  using Handler = std::function<void(const HttpExchangePtr&)>;

  // What all connections of a server share.
  struct Context {
    asio::io_context& io;
    int hang_ups;  // An epoll set, whose events point to the connection to cut.
    std::function<void()> wake_library;
    Handler handler;
  };

  HttpConnection(const Context& context, MHD_Connection* handle,
                 std::shared_ptr<const TlsIdentity> tls);

  // The library's callbacks. The first takes what it can off the piece, and is false to close.
  bool on_request(const char* method, const char* path, std::string_view& piece);
  void on_request_end();

  MHD_Connection* handle() const { return handle_; }
  bool has_request() const { return exchange_ != nullptr; }
  // Since when it has waited for its client to send, or else the end of time.
  Time waiting_since() const { return deadline_ ? deadline_start_ : Time::max(); }
  HttpExchange::Executor executor() const;
  // Dropping the result cancels the action.
  Cleanup after(Duration delay, std::function<void()> action) const;

  // Only within a callback of the library.
  void suspend();
  void resume();
  // Unless it is stopped in time, the connection is cut.
  void start_deadline();
  void stop_deadline() { deadline_ = {}; }
  void cut();
  bool is_cut() const { return is_cut_; }

 private:
  HttpRequest describe_request(const char* method, const char* path) const;

  const Context& context_;
  MHD_Connection* const handle_;
  const int socket_;
  const std::shared_ptr<const TlsIdentity> tls_;
  HttpExchangePtr exchange_;
  Time deadline_start_;
  Cleanup deadline_;
  bool is_suspended_ = false;
  bool is_cut_ = false;
};

}  // namespace poold::net
