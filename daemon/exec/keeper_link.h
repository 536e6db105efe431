#pragma once

#include <functional>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include "common/cleanup.h"
#include "keeper/channel.h"

namespace poold::exec {

// The server's end of the channel to the keeper. Thread-safe. It has one thread, which reads.
// It lives as long as the process.
class KeeperLink {
 public:
  // Called on the link's thread.
  struct Events {
    std::function<void(const keeper::ToServer&)> order;  // To stop, reload or answer a ping.
    std::function<void()> lost;
  };

  // A process in the keeper's care.
  struct Child {
    std::shared_future<keeper::Exit> exit;
    Cleanup custody;  // Ending this stops the process if need be, and lets the keeper forget it.
  };

  // Greets the keeper. Throws std::runtime_error if it refuses.
  KeeperLink(Fd channel, const keeper::Hello& hello);

  const keeper::Welcome& welcome() const { return welcome_; }
  void listen(Events events);
  void send(const keeper::ToKeeper& message, std::span<const int> descriptors = {});

  Child spawn(keeper::Spawn request, std::span<const int> descriptors = {});
  bool holds(keeper::ProcessId id);
  // A process that an earlier server spawned, if the keeper holds it.
  std::optional<Child> reattach(keeper::ProcessId id);
  // Gives up the processes of earlier servers, except these.
  void dismiss_all_but(const std::set<keeper::ProcessId>& wanted);
  void stop(keeper::ProcessId id, keeper::StopCause cause);

  // Asks how much a command has printed: now, or once that is more than `larger_than`. `on_output`
  // is called once, perhaps early, on the link's thread and under its lock.
  Cleanup peek(keeper::ProcessId id, std::optional<std::uint64_t> larger_than,
               std::function<void(const keeper::Output&)> on_output);

 private:
  struct Slot {
    std::promise<keeper::Exit> promise;
    std::shared_future<keeper::Exit> exit = promise.get_future().share();
    bool exited = false;
    bool dismissed = false;
  };
  using PeekKey = std::pair<keeper::ProcessId, std::uint64_t>;

  bool read(keeper::ToServer& message);
  Child child_for(keeper::ProcessId id, const Slot& slot);
  void dismiss(keeper::ProcessId id);
  void release(keeper::ProcessId id);
  void send_peek(keeper::ProcessId id, std::optional<std::uint64_t> larger_than);
  void on_exit(const keeper::Exit& exit);
  void on_output(const keeper::Output& output);

  const Fd channel_;
  keeper::Inbox inbox_;  // The link's thread's.
  keeper::Welcome welcome_;
  std::jthread thread_;
  std::mutex send_mutex_;

  std::mutex mutex_;  // Never held while sending.
  std::map<keeper::ProcessId, Slot> slots_;
  std::map<PeekKey, std::function<void(const keeper::Output&)>> peeks_;
  std::uint64_t peeks_made_ = 0;
};

}  // namespace poold::exec
