#pragma once

#include <deque>
#include <map>

#include "engine/fake_node.h"
#include "engine/state.h"
#include "model/remote.h"

namespace poold::testing {

// A remote node whose every move is the test's. It keeps its side of the lease, and no more: work
// that could be retried dies at the last moment that is allowed.
class FakeRemote {
 public:
  FakeRemote(v1::Node offer, std::uint64_t first_id,
             std::function<void(const model::Assignment&)> on_begin);

  const v1::Node& offer() const { return offer_; }
  bool is_connected() const { return link_ && !link_->is_cut; }
  bool holds_anything() const { return !running.empty() || !ends_.empty(); }

  // Drops its connection, and makes another unless it is refused.
  void join(engine::State& state);
  void heartbeat(engine::State& state);
  // What was on its way is lost. With a state, the server notices.
  void hang_up(engine::State* state = nullptr);
  // Takes effect when it next joins.
  void reload(v1::Node offer);
  void restart_server();
  void reboot();
  // For a server that stands by. Its machine becomes the leader's, and the leader's becomes this
  // one, under that name and with a lease that lasts until `lease_end`.
  void trade_places(FakeNode& leader, const std::string& name, model::Time lease_end);

  // These return whether there was anything to do.
  bool obey_an_order(model::Time now);
  bool deliver_a_report(engine::State& state);

  void end(model::AttemptId id, v1::TaskState state, Failure failure = Failure::kPlain);
  // Does nothing for a command.
  void report_progress(model::AttemptId id);
  void pass_time(model::Time now, Duration kill_grace);

  std::map<model::AttemptId, FakeNode::Attempt> running;

 private:
  void start(const model::Assignment& assignment, model::Time now);

  v1::Node offer_;
  const std::function<void(const model::Assignment&)> on_begin_;
  std::uint64_t keeper_id_;
  std::uint64_t server_id_;
  engine::LinkPtr link_;
  model::Time lease_end_;
  std::set<model::AttemptId> calls_;
  std::set<model::AttemptId> begun_ahead_;                 // From when it was the leader.
  std::map<model::AttemptId, model::report::Ended> ends_;  // Until they are released.
  std::deque<model::RemoteReport> reports_;
};

}  // namespace poold::testing
