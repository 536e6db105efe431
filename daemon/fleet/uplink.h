#pragma once

#include <random>

#include "fleet/agent.h"
#include "fleet/connection.h"
#include "fleet/pieces.h"
#include "node/local_node.h"

namespace poold::fleet {

// Keeps a node connected to its server: it dials each address in turn for ever, carries the agent's
// messages, and renews the keeper's lease. For the loop's thread, and it lives as long as the
// process.
//
// Each connection and each regular heartbeat waits for the keeper to answer a ping. So a node whose
// keeper has stopped falls silent, and is lost.
class Uplink {
 public:
  struct Status {
    bool is_joined = false;
    std::string text;  // For a person.
    bool is_dismissed = false;
    model::Time last_order;
    Agent::Holdings holdings;
    Duration kill_grace{};
  };
  // Called once, when the node has joined or has tried every address. The text is empty unless one
  // of them refused it for a lasting reason and none took it.
  using OnFirstRound = std::function<void(const std::string& refusal)>;

  // Blocks, and is for another thread.
  Uplink(Executor& executor, Dial dial, node::LocalNode& node, config::Settings settings);

  void start(OnFirstRound on_first_round);
  // Joins again, with what these settings offer. The node must have been prepared for them.
  void reload(config::Settings settings);
  // Asks the server for no new work.
  void leave();
  void interrupt() { agent_.interrupt(); }
  Status status() const;

 private:
  // What lasts as long as one connection.
  struct Stream {
    std::string address;
    std::unique_ptr<Connection> connection;
    bool has_greeted = false;
    bool is_joined = false;
    bool is_heartbeat_due = true;
    bool is_dismissed = false;
    model::Time last_heard;
    Splitter reports;
    Joiner orders;
  };

  // Drops the stream, and makes another once the keeper has answered.
  void dial();
  void ping_keeper();
  Duration keeper_silence() const;
  void on_keeper_answer();
  void connect();
  // There is one timer, so this cancels the earlier action.
  void set_timer(Duration delay, std::function<void()> action);
  void await_next_heartbeat();
  void send();
  void on_message(wire::ToNode& message);
  void on_lease(const wire::ToNode& message);
  void on_joined();
  void on_closed(const Connection::Failure& failure);
  void choose_next_address(const Connection::Failure& failure, bool was_joined);
  Duration pause_before_next_try(const Connection::Failure& failure);
  // False if it is older than one that the node has seen.
  bool accept_epoch(const wire::Epoch& epoch);
  // How long the server may take to answer the greeting.
  Duration greeting_timeout() const;
  // The lease that heartbeats are timed by. It is shorter than the real one if another server
  // would take over from a silent leader before the node had noticed.
  Duration heartbeat_basis() const;

  Executor& executor_;
  const Dial dial_;
  node::LocalNode& node_;
  Agent agent_;
  OnFirstRound on_first_round_;
  std::string first_refusal_;

  std::optional<Stream> stream_;
  Cleanup ping_;
  std::optional<model::Time> pinged_at_;  // While the keeper has not answered.
  std::uint64_t timers_set_ = 0;
  std::size_t next_address_ = 0;
  std::string redirect_;  // A leader that a standby has named, and that is not among the addresses.
  model::Time election_expected_until_;
  wire::Epoch epoch_;
  std::optional<Duration> leader_timeout_;
  std::size_t failures_ = 0;                        // Since it was last joined for a while.
  std::map<std::string, std::string> last_logged_;  // Of each address's failures.
  std::string trouble_ = "connecting";
  std::optional<Duration> lease_;
  model::Time joined_at_;
  model::Time last_order_;
  bool is_leaving_ = false;
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace poold::fleet
