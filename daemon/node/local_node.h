#pragma once

#include <functional>
#include <memory>

#include "common/posix.h"
#include "keeper/protocol.pb.h"
#include "node/node.h"

namespace poold::node {

// This machine. Its one thread, `node`, talks to the keeper and to the warm workers, and never
// waits for either. Native calls run on the threads of a ThreadPool.
class LocalNode : public Node {
 public:
  // What the keeper has for the daemon as a whole. Called on the node's thread.
  struct KeeperEvents {
    std::function<void(const keeper::ToServer&)> order;  // To stop, reload or answer a ping.
    std::function<void(const keeper::Output&)> answer;   // To a Peek of no process.
    std::function<void()> lost;
  };

  // Greets the keeper. Throws std::runtime_error if it refuses.
  static std::unique_ptr<LocalNode> connect(Fd channel, const keeper::Hello& hello);

  virtual const keeper::Welcome& welcome() const = 0;
  virtual void listen_to_keeper(KeeperEvents events) = 0;
  virtual void tell_keeper(keeper::ToKeeper message) = 0;
  // `on_answer` is called at most once, on the node's thread.
  virtual Cleanup ping_keeper(std::function<void()> on_answer) = 0;

  // False if the keeper is from a release that had none.
  virtual bool has_leases() const = 0;
  // Attempts with may_be_retried that are accepted from now on run only until this time, or that of
  // a later renewal, on CLOCK_BOOTTIME (see keeper::boot_time()). Then they get the shortest
  // kill_grace that prepare() has seen, and end INTERRUPTED. So renew before the first Start.
  virtual void renew_lease(std::chrono::nanoseconds boottime_deadline) = 0;
};

}  // namespace poold::node
