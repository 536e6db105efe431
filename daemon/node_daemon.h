#pragma once

#include <optional>

#include "fleet/uplink.h"
#include "role.h"
#include "rpc/dialer.h"
#include "rpc/loop_executor.h"

namespace poold {

// The server process of `poold --join`. It has no store and no listener, and runs what another
// daemon gives it.
class NodeDaemon : public Role {
 public:
  // Throws std::exception with a message for the user.
  NodeDaemon(Startup& startup, const config::Settings& settings, node::LocalNode& node);

 protected:
  void begin_stop() override;
  // Waits for the loop's thread.
  fleet::Uplink::Status status();
  // Called last in a stop.
  virtual void close() {}

  config::Settings settings_;
  rpc::Loop loop_;
  rpc::LoopExecutor executor_{loop_};
  rpc::Dialer dialer_{loop_};
  fleet::Uplink uplink_;  // The loop's thread's.

 private:
  void start() override;
  void reload_and_log() override;
  void check_pulse(std::function<void()> alive) override;
  std::string status_line() override;

  void on_first_round(const std::string& refusal);
  void reload();
  void begin_restart();
  void await_calls();
  void await_attempts();

  bool is_ready_ = false;
  bool is_restarting_ = false;
  model::Time grace_ends_at_;
  std::optional<model::Time> give_up_at_;  // Set once the attempts are interrupted.
};

}  // namespace poold
