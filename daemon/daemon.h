#pragma once

#include <asio/io_context.hpp>
#include <asio/signal_set.hpp>
#include <asio/steady_timer.hpp>
#include <mutex>
#include <optional>

#include "keeper/monitor.h"
#include "metrics/exporter.h"
#include "node/local_node.h"
#include "rpc/server.h"
#include "service/service.h"
#include "startup.h"

namespace poold {

// The server process: wires its parts together, and on the main thread takes them through reloads
// and the stop. It is never destroyed, since a plugin that ignores its stop request would hang
// that.
class Daemon {
 public:
  // Throws std::exception with a message for the user.
  Daemon(Startup& startup, const config::Settings& settings, node::LocalNode& node);

  [[noreturn]] void run();

 private:
  // Before a restart it is still serving, but starts no calls of warm workers.
  enum class Phase { kServing, kBeforeRestart, kRestarting, kStopping };

  // Thread-safe.
  v1::ReloadResponse reload();
  void request_restart();
  void add_health(v1::GetHealthResponse& health) const;
  void notify_service_manager(const std::string& lines);

  void await_signal();
  void obey(const keeper::ToServer& order);
  void reload_and_log();
  void report_status();
  void stop(std::uint32_t requests);
  void await_worker_calls();
  void wind_down(Phase phase, Duration grace);
  void await_running_tasks();
  void poll(void (Daemon::*check)());
  [[noreturn]] void exit();

  Startup& startup_;
  node::LocalNode& node_;
  keeper::Monitor keeper_monitor_;
  asio::io_context io_{1};
  asio::signal_set signals_;
  asio::steady_timer status_timer_{io_};
  asio::steady_timer stop_timer_{io_};
  std::mutex reload_mutex_;

  std::unique_ptr<store::Store> store_;
  std::optional<service::Service> service_;
  std::optional<metrics::Exporter> metrics_;
  std::optional<rpc::Server> server_;

  Phase phase_ = Phase::kServing;
  std::uint32_t stop_requests_ = 0;
  model::Time interrupt_at_;
  std::optional<model::Time> give_up_at_;  // Set once they are interrupted.
};

}  // namespace poold
