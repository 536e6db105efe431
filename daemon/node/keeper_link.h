#pragma once

#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <deque>
#include <functional>
#include <map>
#include <optional>

#include "keeper/channel.h"

namespace poold::node {

// The server's end of the channel to the keeper. After its greeting it never blocks. For the
// node's thread.
class KeeperLink {
 public:
  struct Events {
    std::function<void(const keeper::Output&)> output;
    std::function<void(const keeper::ToServer&)> order;  // To stop, reload or answer a ping.
    std::function<void()> lost;
  };
  using OnExit = std::function<void(const keeper::Exit&)>;

  // Greets the keeper. Throws std::runtime_error if it refuses.
  KeeperLink(asio::io_context& io, Fd channel, const keeper::Hello& hello);

  // For any thread.
  const keeper::Welcome& welcome() const { return welcome_; }

  void listen(Events events);
  void send(const keeper::ToKeeper& message, std::vector<Fd> descriptors = {});
  // Calls it once all that has been sent is in the socket, where no fate of this process can keep
  // it from the keeper. That may be at once.
  void when_sent(std::function<void()> action);

  void spawn(keeper::Spawn request, OnExit on_exit, std::vector<Fd> descriptors = {});
  // False if the keeper holds no such process of an earlier server.
  bool reattach(keeper::ProcessId id, OnExit on_exit);
  void stop(keeper::ProcessId id, keeper::StopCause cause);
  // Stops the process if need be, and lets the keeper forget it. Its OnExit is not called again,
  // but `on_gone` is, once it no longer runs. That may be at once.
  void release(keeper::ProcessId id, std::function<void()> on_gone);
  bool is_running(keeper::ProcessId id) const;

 private:
  struct Process {
    OnExit on_exit;
    std::optional<keeper::Exit> early_exit;  // From before it was reattached.
    bool has_exited = false;
    std::function<void()> on_gone;  // Set if it was released while it ran.
  };
  struct PendingWrite {
    std::string bytes;
    std::size_t sent = 0;
    std::vector<Fd> descriptors;  // They travel with its first byte.
  };

  void await_messages();
  void read_messages();
  void on_exit(keeper::Exit& exit);
  void flush();

  asio::posix::stream_descriptor channel_;
  keeper::Inbox inbox_;
  std::deque<PendingWrite> outbox_;
  std::vector<std::function<void()>> when_sent_;
  keeper::Welcome welcome_;
  Events events_;
  std::map<keeper::ProcessId, Process> processes_;
};

}  // namespace poold::node
