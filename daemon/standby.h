#pragma once

#include "failover/leader_watcher.h"
#include "metrics/exporter.h"
#include "node_daemon.h"
#include "rpc/standby_server.h"

namespace poold {

// The server process of a daemon that shares its store with others, while it does not lead. It
// sends its callers to the leader, and is that one's node for the commands that it began while it
// led. To take over, it has itself restarted.
class Standby final : public NodeDaemon {
 public:
  // Throws std::exception with a message for the user.
  Standby(Startup& startup, const config::Settings& settings, node::LocalNode& node,
          failover::Candidate& candidate);

 private:
  void start() override;
  void on_keeper_answer() override;
  void begin_stop() override;
  void close() override { server_.close(/*remove_sockets=*/true); }
  void reload_and_log() override;
  std::string status_line() override;

  v1::GetHealthResponse facts(const failover::Candidate& candidate) const;
  void follow(const rpc::StoreView& view);
  void request_restart();
  [[noreturn]] void restart();

  failover::LeaderWatcher leader_watcher_;
  const std::unique_ptr<metrics::Exporter> metrics_;
  rpc::StandbyServer server_;
  bool is_watching_ = false;
  std::string leader_;  // The one that the uplink dials.
  std::string reason_;
};

}  // namespace poold
