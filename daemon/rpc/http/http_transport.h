#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "common/mutex.h"
#include "net/http_server.h"
#include "net/tcp_listener.h"
#include "rpc/stream.h"

namespace poold::rpc {

// The HTTP port: Connect calls, downloads and the console's files. Without [http] it has no port
// and no thread until the console is opened. Thread-safe, and lives as long as the process.
class HttpTransport {
 public:
  static constexpr std::size_t kMostConnections = 1024;

  // Binds the port. If the kernel chose one for an earlier server of this keeper, it takes that
  // again, so that open pages carry on. Throws std::runtime_error.
  HttpTransport(const config::Settings& settings, std::uint64_t keeper_id);

  // The intake then needs certificates.
  bool has_tls() const { return has_tls_; }
  // Empty if there is none.
  std::string address() const;

  void start(Intake& intake);
  // Opens a port on loopback if there is none, and returns the console's URL for a caller who is
  // on this machine or not. Blocks, and throws a Refusal or std::system_error.
  std::string open_for_console(bool is_local);
  // Returns once the calls have ended and their last bytes are sent, or after `patience`.
  void shut_down(Duration patience);

 private:
  void bind_earlier_port() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void serve() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Not under the mutex, which the loop takes too.
  void save_port() const ABSL_LOCKS_EXCLUDED(mutex_);
  // On the HTTP server's thread.
  void route(const net::HttpExchangePtr& exchange) const;

  const std::string configured_;
  const std::filesystem::path port_file_;
  const std::string port_file_key_;  // What its text starts with, if it is meant for this server.
  const bool makes_certificate_;     // Which then has the name localhost.
  std::vector<std::string> names_;   // tls.names, and then the configured host.
  bool has_tls_ = false;
  Intake* intake_ = nullptr;

  mutable Mutex mutex_;
  net::TcpListener listener_ ABSL_GUARDED_BY(mutex_);
  std::unique_ptr<net::HttpServer> server_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace poold::rpc
