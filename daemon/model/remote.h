#pragma once

#include <set>

#include "model/assignment.h"
#include "poold/v1/node_service.pb.h"

// What the engine hears from a remote node. None of it is trusted.
namespace poold::model {

// How a node introduces itself, each time that it connects.
struct Greeting {
  // Its name, slots, pools, labels, handlers, version, and the totals and devices of its resources.
  v1::Node offer;
  NodeFacts facts;
  std::uint64_t server_id = 0;  // Random for each of its server processes, with which calls end.
  Duration kill_grace{};
  // What it has been told to start, and neither declined nor been told to release.
  std::set<AttemptId> held;
  bool is_leaving = false;
  bool can_roll = false;    // It is new enough to answer an order::Roll.
  std::uint64_t token = 0;  // The Caller::owner of the one that it came with. The server sets this.
};

// One that names a task counts only if the node is running that attempt of its task.
struct RemoteReport {
  std::uint32_t attempt = 0;
  std::variant<report::Ended, report::Declined, report::Ready, report::Progressed, report::Rolled>
      report;
};

// The name, slots, labels, handlers and resources that the settings give this machine.
v1::Node offer_of(const config::Settings& settings);

}  // namespace poold::model
