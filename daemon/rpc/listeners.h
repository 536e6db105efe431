#pragma once

#include <asio/io_context.hpp>
#include <asio/steady_timer.hpp>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "config/settings.h"

namespace poold::rpc {

enum class SocketKind { kAdmin, kUsers, kTcp };

// The listening sockets. gRPC's own would stop for good when descriptors run out, share a port with
// a second daemon, and leave a Unix socket open to all for a moment. For the io_context's thread.
class Listeners {
 public:
  using OnConnection = std::function<void(int listener, int connection, SocketKind kind)>;

  // The keeper must hold the sockets' locks, and the umask must shut others out. Throws
  // std::runtime_error.
  Listeners(asio::io_context& io, const config::Settings& settings);
  ~Listeners();

  // With the real port where the configured one is 0. The users' socket comes last.
  const std::vector<std::string>& addresses() const { return addresses_; }
  bool has_tcp() const;

  // From now on, a Unix socket that is removed, as with its folder at logout, is made again.
  void start(OnConnection on_connection);
  void close(bool remove_sockets);

 private:
  struct Socket;

  void listen_on_path(const std::filesystem::path& path, SocketKind kind);
  void listen_on_port(const std::string& address);
  void accept_next(Socket& socket);
  void watch_paths();
  void restore(Socket& socket);

  asio::io_context& io_;
  const std::string group_;
  const std::filesystem::path state_lock_;
  asio::steady_timer path_timer_;
  std::vector<std::unique_ptr<Socket>> sockets_;
  std::vector<std::string> addresses_;
  OnConnection on_connection_;
};

// Throws std::runtime_error if a server with the `wanted` settings could not listen, once the one
// with the `present` settings has left.
void check_new_addresses(const config::Settings& present, const config::Settings& wanted);

// Makes the folders of the Unix sockets, and returns the lock files for the keeper to take.
std::vector<std::filesystem::path> prepare_socket_folders(const config::Settings& settings);

}  // namespace poold::rpc
