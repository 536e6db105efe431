#pragma once

#include <sys/signalfd.h>

#include <asio/io_context.hpp>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "keeper/lease_watch.h"
#include "keeper/lock_files.h"
#include "keeper/process.h"
#include "keeper/server_process.h"

namespace poold::keeper {

// The daemon's first process. It runs the server, spawns what the server asks for, and holds each
// result until a server has stored it. It reads no configuration. One thread does all of this, and
// leaves whatever can block to the child concerned or to a Background.
class Keeper {
 public:
  // `argv` starts with the keeper's own absolute path. Call prepare_to_spawn() first.
  explicit Keeper(std::vector<std::string> argv);

  // Returns the daemon's exit status. Exit without destroying this, which threads may be using.
  int run();

 private:
  void await_signals();
  void on_signal(int signal);
  void reap_children();
  void review_new_processes();
  void feed_watchdog(std::chrono::microseconds period);
  void notify(std::string lines);
  void clean_up();

  void handle(ToKeeper& message, Inbox& inbox);
  void welcome(const Hello& hello);
  void take_state_folder(const Hello& hello);
  void spawn(Spawn& request, Inbox& inbox);
  void peek(const Peek& request);
  void release(ProcessId id);
  void tell_server(const ToServer& message);

  void on_server_lost();
  void on_no_server(const std::string& failure);
  void on_server_ended(int status);

  // These come first, and take the descriptors below 7. So a descriptor that a child is to get as
  // 3, 4 or 5 has a higher number, as Launch::descriptors requires.
  asio::io_context io_{1};
  asio::posix::stream_descriptor signals_;

  std::array<signalfd_siginfo, 4> received_signals_{};
  asio::steady_timer watchdog_{io_};
  asio::steady_timer review_timer_{io_};
  Background notifying_{io_, "notify"};
  const std::optional<rlimit> descriptor_limit_;
  const std::uint64_t id_;
  ServerProcess server_;

  LockFiles lock_files_;
  std::unique_ptr<Context> context_;                              // From the first Hello on.
  std::map<ProcessId, std::shared_ptr<Process>> processes_;       // Until released.
  std::unordered_map<pid_t, std::shared_ptr<Process>> unreaped_;  // Released or not.
  std::deque<std::weak_ptr<Process>> new_processes_;
  std::optional<LeaseWatch> lease_;  // From the first Lease on.
  Process::Clock::time_point forgot_peak_at_;

  bool welcomed_ = false;  // Whether the present server has had its Welcome.
  std::uint32_t stop_requests_ = 0;
  std::optional<int> exit_status_;
  std::vector<std::shared_ptr<Process>> killed_at_exit_;
};

}  // namespace poold::keeper
