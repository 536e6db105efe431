#pragma once

#include <asio/io_context.hpp>
#include <asio/signal_set.hpp>
#include <asio/steady_timer.hpp>
#include <functional>

#include "keeper/monitor.h"
#include "node/local_node.h"
#include "poold/v1/daemon_service.pb.h"
#include "startup.h"

namespace poold {

// What the server process does both as a daemon and as a node of another: on the main thread it
// follows the keeper's orders and the signals, and keeps the service manager informed. It is never
// destroyed, since a plugin that ignores its stop request would hang that.
class Role {
 public:
  virtual ~Role() = default;

  [[noreturn]] void run();

 protected:
  // Beyond kill_grace, only a handler that ignores its stop request can still be running.
  static constexpr Duration kLastPatience = std::chrono::seconds(3);

  Role(Startup& startup, const std::filesystem::path& state_dir, node::LocalNode& node);

  // Must lead to announce_ready(), or to an exit.
  virtual void start() = 0;
  // Called once. A second request ends the grace, and a third all waiting.
  virtual void begin_stop() = 0;
  virtual void reload_and_log() = 0;
  // Calls back, on any thread, if the parts that do the work are alive.
  virtual void check_pulse(std::function<void()> alive) = 0;
  // For the service manager.
  virtual std::string status_line() = 0;

  // The part of the health report that is about the processes.
  v1::GetHealthResponse health_facts() const;
  // Throws std::exception unless the server and the settings now on disk could take over.
  // `http_address` is where HTTP is served, which the settings may not say.
  void check_restart(config::Settings present, const std::string& http_address) const;

  void announce_ready(const config::Settings& settings);
  void probe_keeper();
  // Called for each answer to a probe, which shows that the keeper has heard all that came before.
  virtual void on_keeper_answer() {}
  void stop(std::uint32_t requests);
  std::uint32_t stop_requests() const { return stop_requests_; }
  // Runs the action in a moment, in place of any earlier one.
  void poll(std::function<void()> action);
  [[noreturn]] static void exit_for_good();

  Startup& startup_;
  node::LocalNode& node_;
  keeper::Monitor keeper_monitor_;
  asio::io_context io_{1};

 private:
  void await_signal();
  void obey(const keeper::ToServer& order);
  void notify_service_manager(const std::string& lines);
  void report_status();

  asio::signal_set signals_;
  asio::steady_timer status_timer_{io_};
  asio::steady_timer poll_timer_{io_};
  std::uint32_t stop_requests_ = 0;
};

}  // namespace poold
