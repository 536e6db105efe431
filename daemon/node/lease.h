#pragma once

#include <map>
#include <optional>

#include "keeper/boot_timer.h"
#include "node/keeper_link.h"
#include "node/launch.h"

namespace poold::node {

// Makes it the outcome of an attempt that was stopped, or never begun, for want of a lease.
void note_end_of_lease(model::Outcome& outcome);

// The server's part in a node's lease. It passes renewals on to the keeper, which deals with the
// commands. It stops the leased calls itself, and tells the keeper that there are some, so that the
// keeper can kill a server which fails to stop them. For the node's thread.
class Lease {
 public:
  struct Calls {
    std::function<void(const model::Assignment&)> begin;
    std::function<void(model::AttemptId, model::StopCause)> stop;  // Whether begun or not.
    OnEnd end_unbegun;
  };

  Lease(asio::io_context& io, KeeperLink& keeper, Calls calls)
      : io_(io), keeper_(keeper), actions_(std::move(calls)) {}

  void renew(keeper::BootTime end, Duration kill_grace);

  // Begins the call once the keeper is sure to hear of it, unless the lease is over by then.
  void admit(const model::Assignment& call);
  // Ends the call if it has been admitted and has yet to begin.
  void withdraw(model::AttemptId id, model::StopCause cause);
  // For any attempt. If the lease stopped it, the report is changed to say so.
  void on_end(model::AttemptId id, model::report::Ended& ended);
  void on_declined(model::TaskId task);

 private:
  struct Call {
    std::optional<model::Assignment> unbegun;
    std::optional<keeper::BootTime> stopped_at;  // The end of the lease that stopped it.
  };

  bool is_over() const { return keeper::boot_time() >= end_; }
  void begin(model::AttemptId id);
  void refuse(model::AttemptId id);
  void stop_calls();
  void forget(std::map<model::AttemptId, Call>::iterator call);
  void tell_keeper();

  asio::io_context& io_;
  KeeperLink& keeper_;
  const Calls actions_;
  std::optional<keeper::BootTimer> timer_;  // From the first renewal on.
  keeper::BootTime end_{};
  Duration kill_grace_{};
  std::map<model::AttemptId, Call> calls_;
};

}  // namespace poold::node
