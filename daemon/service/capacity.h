#pragma once

#include "engine/demand.h"
#include "store/store.h"

namespace poold::service {

class Driver;

using engine::Demand;
using engine::Prospect;
using engine::Sample;

// What a launcher watches of one of its nodes.
struct NodeActivity {
  v1::NodeState state = v1::NODE_STATE_UNSPECIFIED;
  bool is_busy = false;
  std::uint64_t turnover = 0;  // Changes whenever an attempt there ends.
};

// For those who add machines and take them away. Thread-safe, and nothing blocks unless it says so.
class Capacity {
 public:
  Capacity(Driver& driver, store::Store& store) : driver_(driver), store_(store) {}

  // See engine/demand.h.
  std::vector<Demand> demand_for(std::span<const Prospect> prospects);
  std::map<std::string, std::size_t> wanted_nodes();
  bool has_pool(const std::string& name);

  // These two return nothing if the server knows no such remote node.
  std::optional<NodeActivity> activity_of(const std::string& node);
  std::optional<Sample> sample_of(const std::string& node);
  // See engine/end_times.h.
  void set_end_time(const std::string& node, std::optional<model::WallTime> end);

  // The first blocks. An absent record is deleted.
  std::map<std::string, std::string> stored_allocations();
  void store_allocation(const std::string& name, std::optional<std::string> record);

 private:
  Driver& driver_;
  store::Store& store_;
};

}  // namespace poold::service
