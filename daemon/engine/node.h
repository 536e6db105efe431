#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <list>
#include <optional>
#include <set>

#include "engine/inventory.h"
#include "engine/link.h"
#include "engine/roll.h"
#include "model/caller.h"

namespace poold::engine {

// What a node has said about one of the pools that it serves.
struct ServedPool {
  std::set<std::string> declined;  // Runners that the node cannot provide for now.
};

// A machine that runs attempts, as the engine knows it.
struct Node {
  const std::string& name() const { return offer.name(); }
  // Whether it takes new work.
  bool is_open() const {
    return (is_remote ? link != nullptr : works) && !is_drained && !is_leaving;
  }
  bool has_free_slot() const {
    return !cleared_after && (offer.slots() == 0 || running < offer.slots());
  }

  bool is_remote = false;
  bool works = true;  // False for a server that was told not to.
  v1::Node offer;
  model::NodeFacts facts;
  bool is_drained = false;
  std::vector<MailboxPtr> idle_watchers;
  std::map<std::uint64_t, RollPtr> rolls;  // Those that it has yet to answer, by id.

  std::uint64_t changed_at = 0;  // See feed.h.
  std::size_t running = 0;
  Inventory inventory;
  absl::flat_hash_set<const Task*> holders;  // The running tasks that have grants.
  // When it last gained room, by State::room_clock, and its place in State::nodes_with_room.
  std::uint64_t gained_room_at = 0;
  std::optional<std::list<Node*>::iterator> listing;

  // The rest is for remote nodes.
  absl::flat_hash_map<std::string, ServedPool> served_pools;  // For each pool that it serves.
  LinkPtr link;
  std::uint64_t server_id = 0;
  std::uint64_t token = 0;  // As in its latest greeting.
  bool is_leaving = false;
  // Set if it came back with attempts that were given up. It is told to kill them once this commit
  // is stored, and gets no new work before that.
  std::optional<Ticket> cleared_after;
  v1::NodeState absence = v1::NODE_STATE_UNSPECIFIED;  // LOST or STOPPED.
  model::WallTime last_seen = 0;
  Duration kill_grace{};
  Duration stored_lease{};
  Time lease_end;
  std::optional<Time> lost_at;  // Set once the lease is found to be over.
  std::optional<Time> timer;
};

inline bool is_listed_for(const model::Caller& caller, const Node& node) {
  const bool is_server = !node.is_remote || node.offer.server();
  return is_server || std::ranges::any_of(node.offer.pools(), [&](const std::string& pool) {
           return caller.may_see(pool);
         });
}

}  // namespace poold::engine
