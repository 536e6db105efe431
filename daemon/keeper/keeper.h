#pragma once

#include <asio/io_context.hpp>
#include <asio/signal_set.hpp>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "keeper/process.h"
#include "keeper/server_process.h"

namespace poold::keeper {

// The daemon's first process. It runs the server, spawns what the server asks for, and holds each
// result until a server has stored it. It reads no configuration, and has a single thread.
class Keeper {
 public:
  explicit Keeper(std::vector<std::string> server_argv);

  // Returns the daemon's exit status.
  int run();

 private:
  void await_signal();
  void reap_children();
  void feed_watchdog(std::chrono::microseconds period);

  void handle(const ToKeeper& message, Inbox& inbox);
  void welcome(const Hello& hello);
  void move_in(const Hello& hello);
  void spawn(const Spawn& request, Inbox& inbox);
  void peek(const Peek& request);
  void release(ProcessId id);
  void tell_server(const ToServer& message);
  void forward_stop_requests();

  void on_server_lost();
  void on_server_ended(int status);

  asio::io_context io_{1};
  asio::signal_set signals_;
  asio::steady_timer watchdog_;
  const rlimit descriptor_limit_;
  const std::uint64_t id_;
  ServerProcess server_;

  std::map<std::string, Fd> locks_;
  std::optional<Surroundings> surroundings_;  // From the first Hello on.
  std::map<ProcessId, std::shared_ptr<Process>> processes_;
  std::vector<std::shared_ptr<Process>> abandoned_;  // Killed, and wanted by nobody.

  bool welcomed_ = false;  // Whether the present server has had its Welcome.
  std::uint32_t stop_requests_ = 0;
  std::optional<int> exit_status_;
};

}  // namespace poold::keeper
