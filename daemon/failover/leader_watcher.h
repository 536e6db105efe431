#pragma once

#include <atomic>

#include "failover/candidate.h"
#include "rpc/standby_server.h"

namespace poold::failover {

// For a server's start: returns once it has won, or has what it needs to stand by. The daemon's
// first server throws std::runtime_error instead if it cannot use the database.
std::optional<Candidate::Victory> enter_election(Candidate& candidate,
                                                 const config::Settings& settings, bool is_first);

// The thread `leader-watch` of a server that stands by: it watches the lease, and takes it when it
// runs out. It lives as long as the process.
class LeaderWatcher {
 public:
  // Called on that thread. Nothing follows `won`.
  struct Events {
    std::function<void(rpc::StoreView)> polled;
    std::function<void()> won;
  };

  LeaderWatcher(Candidate& candidate, config::Settings settings)
      : candidate_(candidate), settings_(std::move(settings)) {}

  void start(Events events);
  // It goes on looking for the leader, but will not become it. Thread-safe.
  void withdraw() { has_withdrawn_ = true; }

 private:
  void run(const Events& events);
  void describe(const Candidate::Round& round, rpc::StoreView& view) const;
  void read_records(rpc::StoreView& view);
  void log_changes(const rpc::StoreView& view);

  Candidate& candidate_;
  const config::Settings settings_;
  std::atomic<bool> has_withdrawn_ = false;
  // The thread's.
  std::set<std::string> logged_;
};

}  // namespace poold::failover
