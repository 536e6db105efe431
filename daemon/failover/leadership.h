#pragma once

#include <atomic>
#include <condition_variable>
#include <thread>

#include "common/mutex.h"
#include "failover/candidate.h"
#include "node/local_node.h"
#include "service/service.h"

namespace poold::failover {

// A server's term as the leader. Its thread `lease` renews the lease, and `lease-watch` ends the
// process when that runs out. Thread-safe, and it lives as long as the process.
class Leadership final : public service::Term {
 public:
  // Logs the reason, and exits so that the keeper starts another server.
  using StepDown = std::function<void(const std::string& why)>;

  // Opens the store, and installs the servers' identity. Throws std::runtime_error.
  Leadership(Candidate& candidate, const Candidate::Victory& victory, config::Settings file,
             node::LocalNode& node, StepDown step_down);

  const Facts& facts() const override { return facts_; }
  void confirm() const override;
  [[noreturn]] void end(const std::string& why) const override;

  store::Store& store() const { return *store_; }
  // The file's, with the pools and the retention that the fleet already has.
  const config::Settings& settings() const { return settings_; }
  // For when the server is about to serve. Blocks until what the service has done about a promoted
  // database is stored. From then on, an engine that hangs costs the lease.
  void finish_takeover(service::Service& service);
  // After a reload: makes the service's settings the fleet's.
  void share_settings(service::Service& service);

  void add_health(v1::GetHealthResponse& health) const;
  // Whether another server is there to take over.
  bool has_standby() const { return has_standby_; }
  // Lets another take over at once. Call it when nothing more is served or stored. Blocks.
  void resign();

 private:
  void extend(keeper::BootTime asked_at);
  void keep_renewing(const std::stop_token& stop);
  void renew();
  [[noreturn]] void watch() const;
  void read_fleet_records();

  Candidate& candidate_;  // The renewing thread's, while that runs.
  node::LocalNode& node_;
  const StepDown step_down_;
  const postgres::Promotion promotion_;
  // These three are set in the constructor.
  config::Settings settings_;
  Facts facts_;
  std::unique_ptr<store::Store> store_;

  const Duration leader_timeout_;
  const Duration node_timeout_;
  std::atomic<keeper::BootTime> lease_end_{};
  std::atomic<service::Service*> service_ = nullptr;  // Once it has taken over.
  std::atomic<bool> has_standby_ = false;
  std::atomic<bool> owes_acknowledgement_ = false;

  mutable Mutex mutex_;
  std::vector<std::string> warnings_ ABSL_GUARDED_BY(mutex_);
  std::string trouble_ ABSL_GUARDED_BY(mutex_);  // Why the latest renewal failed.
  std::condition_variable_any stopped_;
  std::jthread renewer_;
};

}  // namespace poold::failover
