#pragma once

#include <map>
#include <memory>

#include "keeper/boot_timer.h"
#include "keeper/process.h"
#include "keeper/server_process.h"

namespace poold::keeper {

// Ends a node's leased work when its lease does, whatever has become of the server. The fleet's
// server may start that work elsewhere one second after the lease's end and its kill_grace.
class LeaseWatch {
 public:
  using Processes = std::map<ProcessId, std::shared_ptr<Process>>;

  LeaseWatch(asio::io_context& io, const Processes& processes, const ServerProcess& server);

  void update(const Lease& lease);
  // The server has gone, and its calls with it.
  void forget_calls() { lease_.clear_calls_end_ns(); }
  bool is_over() const { return boot_time() >= BootTime(lease_.end_ns()); }

 private:
  // Does what is due, and sets the timer for what is next.
  void enforce();
  void stop_commands();
  void kill_server();
  BootTime kill_server_at() const;

  const Processes& processes_;
  const ServerProcess& server_;
  BootTimer timer_;
  Lease lease_;
  bool has_stopped_commands_ = false;  // For the present end of the lease.
  // A later renewal does not spare these.
  std::multimap<BootTime, std::weak_ptr<Process>> kills_;
};

}  // namespace poold::keeper
