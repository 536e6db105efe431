#pragma once

#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/steady_timer.hpp>
#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "keeper/channel.h"
#include "keeper/spawn.h"

namespace poold::keeper {

// Keeps a server running, and carries messages to and from it. Once one has been ready, it never
// gives up by itself. It tries the binary on disk and then the last that worked, with the settings
// on disk; then each with the last settings that worked; and then backs off and begins again.
class ServerProcess {
 public:
  struct Events {
    std::function<void(ToKeeper&, Inbox&)> message;
    std::function<void()> lost;  // Another server follows.
    // No way to start one has worked, for this reason. They will all be tried again.
    std::function<void(const std::string&)> cannot_start;
    std::function<void(int status)> ended;  // None follows.
  };

  // `argv` starts with the keeper's own absolute path.
  ServerProcess(asio::io_context& io, std::vector<std::string> argv, Events events);

  void start();
  // Zero between servers.
  pid_t pid() const { return pid_; }
  // Kills the server, and starts no other.
  void give_up();
  void reaped(int status);

  // Queues a message. Between servers, it is dropped.
  void send(const ToServer& message);
  // Sends what is queued, or arranges to. Never blocks.
  void flush();

  // Kills a server that leaves a ping unanswered for `patience`. Call several times within that.
  void ping_or_kill(std::chrono::steady_clock::duration patience);

 private:
  using Clock = std::chrono::steady_clock;

  Launch next_launch() const;
  void await_messages();
  bool receive();
  void on_ready();
  std::string why_failed(int status) const;
  void replace(int status, const std::string& failure);

  const std::vector<std::string> argv_;
  const Events events_;
  asio::posix::stream_descriptor channel_;
  asio::steady_timer timer_;  // For the back-off, or for a new server's Hello.

  pid_t pid_ = 0;
  std::unique_ptr<Spawning> spawning_;
  Fd failure_pipe_;
  Inbox inbox_;
  std::string outbox_;
  std::size_t outbox_sent_ = 0;
  bool awaits_room_ = false;
  std::optional<std::string> greeted_with_;  // The state folder in this server's Hello.
  std::optional<Clock::time_point> ready_since_;
  std::optional<Clock::time_point> pinged_at_;

  // Of the last server that was ready.
  std::string state_dir_;
  Fd last_good_binary_;

  bool has_given_up_ = false;
  int fallback_ = 0;     // The kOldServer and kOldSettings bits of the present try.
  std::string failure_;  // Of the latest try without either.
  int quick_crashes_ = 0;
};

}  // namespace poold::keeper
