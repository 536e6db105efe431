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

namespace poold::keeper {

// Keeps a server running, and carries messages to and from it.
class ServerProcess {
 public:
  struct Events {
    std::function<void(const ToKeeper&, Inbox&)> message;
    std::function<void()> lost;             // Another server follows.
    std::function<void(int status)> ended;  // None does.
  };

  ServerProcess(asio::io_context& io, std::vector<std::string> argv, Events events);

  void start();
  // Zero between servers.
  pid_t pid() const { return pid_; }
  // Kills the server, and starts no other.
  void give_up();
  // Call when the server is a zombie.
  void reap();

  // Never blocks. Between servers, the message is dropped.
  void send(const ToServer& message);

  // Kills a server that leaves a ping unanswered for `patience`. Call several times within that.
  void check_pulse(std::chrono::steady_clock::duration patience);

 private:
  using Clock = std::chrono::steady_clock;

  void await_messages();
  bool receive();
  void flush();
  void replace(int status, bool killed);

  const std::vector<std::string> argv_;
  const Events events_;
  asio::posix::stream_descriptor channel_;
  asio::steady_timer back_off_;

  pid_t pid_ = 0;
  Inbox inbox_;
  std::string outbox_;
  std::optional<Clock::time_point> ready_since_;
  std::optional<Clock::time_point> pinged_at_;

  bool has_given_up_ = false;
  bool ever_ready_ = false;
  int failed_starts_ = 0;
  int quick_crashes_ = 0;
};

}  // namespace poold::keeper
