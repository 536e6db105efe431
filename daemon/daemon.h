#pragma once

#include <mutex>
#include <optional>

#include "failover/leadership.h"
#include "launcher/launchers.h"
#include "metrics/exporter.h"
#include "role.h"
#include "rpc/server.h"
#include "service/service.h"

namespace poold {

// The server process of a daemon that has its own store and clients: wires its parts together, and
// takes them through reloads and the stop.
class Daemon final : public Role {
 public:
  // With a `leadership`, it leads the servers that share that one's store. Throws std::exception
  // with a message for the user.
  Daemon(Startup& startup, const config::Settings& settings, node::LocalNode& node,
         failover::Leadership* leadership = nullptr);

 private:
  // Before a restart it is still serving, but starts no calls of warm workers.
  enum class Phase { kServing, kBeforeRestart, kRestarting, kStopping };

  // Thread-safe.
  v1::ReloadResponse reload();
  void request_restart();
  void add_health(v1::GetHealthResponse& health) const;

  void start() override;
  void begin_stop() override;
  void reload_and_log() override;
  void check_pulse(std::function<void()> alive) override;
  std::string status_line() override;

  void begin_restart();
  void await_worker_calls();
  void wind_down(Phase phase, Duration grace);
  void await_running_tasks();
  [[noreturn]] void exit();

  std::mutex reload_mutex_;

  failover::Leadership* const leadership_;
  std::unique_ptr<store::Store> store_;  // Without one of those.
  std::optional<service::Service> service_;
  std::optional<metrics::Exporter> metrics_;
  std::optional<rpc::Server> server_;
  std::optional<launcher::Launchers> launchers_;

  Phase phase_ = Phase::kServing;
  model::Time restart_by_ = model::Time::max();
  model::Time interrupt_at_;
  std::optional<model::Time> give_up_at_;  // Set once they are interrupted.
};

}  // namespace poold
