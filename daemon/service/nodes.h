#pragma once

#include <span>

#include "engine/link.h"
#include "engine/roll.h"
#include "model/remote.h"
#include "service/tasks.h"

namespace poold::service {

using engine::Link;
using engine::LinkPtr;

// Administering nodes, and the engine's end of their connections. Thread-safe, and nothing blocks.
// Functions that can refuse throw a Refusal, and then have changed nothing.
class Nodes {
 public:
  explicit Nodes(Driver& driver) : driver_(driver) {}

  v1::ListNodesResponse list(const Caller& caller, const v1::ListNodesRequest& request);
  v1::Node describe(const std::string& name);
  void set_drained(const std::string& name, bool is_drained);
  // The resources of the nodes that serve those pools, added up.
  std::vector<v1::Resource> resources(const Caller& caller, const std::string& pool);
  // For a node that is draining. If it has attempts, the mailbox is woken when it has none.
  bool is_idle(const std::string& name, const MailboxPtr& mailbox);
  void remove(const std::string& name);
  // `wake` is called when it is done.
  std::shared_ptr<const engine::Roll> roll(const std::string& handler, std::function<void()> wake);
  // All the tokens of the node role. Their pools take tasks that only a later node could run.
  void expect(const std::vector<v1::Token>& tokens);

  // Cuts the node's earlier link. The first orders configure its pools, start again what it should
  // be running, and release the rest of what it holds. Refuses with ALREADY_EXISTS while another
  // keeper has the name.
  LinkPtr join(const Caller& caller, model::Greeting greeting, std::function<void()> wake);
  // Returns for how long, from when the node sent it, it may run work that can be retried. Nothing
  // if the link is cut. A node that is leaving gets no new work.
  std::optional<Duration> heartbeat(Link& link, bool is_leaving);
  // About this many bytes of them, and at least one if there is any. Nothing if the link is cut.
  std::optional<std::vector<Link::Order>> take_orders(Link& link, std::size_t bytes);
  // Each end is answered by a Release, once it is stored.
  void report(Link& link, std::span<model::RemoteReport> reports);
  struct OutputRules {
    std::uint64_t limit;
    bool is_durable;
  };
  // Nothing unless the link's node is running the attempt.
  std::optional<OutputRules> output_rules(Link& link, model::AttemptId id);
  bool is_cut(const Link& link);
  void disconnect(Link& link);

 private:
  Driver& driver_;
};

}  // namespace poold::service
