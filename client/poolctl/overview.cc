#include "poolctl/overview.h"

#include <fmt/format.h>
#include <grpcpp/support/status_code_enum.h>

#include "api/resources.h"
#include "api/values.h"
#include "poolctl/pages.h"

namespace poold::ctl {
namespace {

bool is_remote(const v1::Node& node) { return !node.server(); }

std::string describe_use(const v1::Resource& resource) {
  return format_amount(resource.name(), resource.used()) + "/" +
         format_amount(resource.name(), resource.total());
}

Table size_table(const v1::GetStatsResponse& stats) {
  Table table;
  table.add({"POOL", "TARGET SIZE", "BECAUSE"});
  for (const v1::Pool& pool : stats.pools()) {
    if (pool.config().sizing() == v1::SIZING_AUTO)
      table.add({pool.name(), std::to_string(pool.target_size()), pool.size_reason()});
  }
  return table;
}

Table resource_table(const v1::GetStatsResponse& stats) {
  // Every machine has CPUs and memory, whether or not any task asks for them.
  const auto is_of_interest = [](const v1::Resource& resource) {
    return resource.used() > 0 ||
           (resource.total() > 0 && resource.name() != kCpus && resource.name() != kMemory);
  };
  Table table;
  table.add({"RESOURCE", "IN USE", "BY POOL"});
  if (std::ranges::none_of(stats.resources(), is_of_interest)) return table;
  for (const v1::Resource& resource : stats.resources()) {
    std::vector<std::string> holders;
    for (const v1::Pool& pool : stats.pools()) {
      const auto held = pool.stats().resources().find(resource.name());
      if (held != pool.stats().resources().end() && held->second > 0)
        holders.push_back(pool.name() + "=" + format_amount(resource.name(), held->second));
    }
    table.add(
        {resource.name(), describe_use(resource), fmt::format("{}", fmt::join(holders, " "))});
  }
  return table;
}

Table owner_table(const v1::GetStatsResponse& stats) {
  const auto has_name = [](const v1::OwnerShare& owner) { return !owner.owner().empty(); };
  Table table;
  table.add({"POOL", "OWNER", "SHARE", "RUNNING", "UNFINISHED", "HOLDS"});
  for (const v1::Pool& pool : stats.pools()) {
    const auto& owners = pool.stats().owners();
    if (!pool.config().fair_share() && std::ranges::none_of(owners, has_name)) continue;
    for (const v1::OwnerShare& owner : owners) {
      table.add({pool.name(), describe_owner(owner.owner()),
                 fmt::format("{:.0f}%", 100 * owner.share()), std::to_string(owner.running_count()),
                 std::to_string(owner.unfinished_count()), describe_amounts(owner.resources())});
    }
  }
  return table;
}

}  // namespace

std::vector<v1::Node> all_nodes(client::Client& daemon) {
  std::vector<v1::Node> nodes;
  v1::ListNodesRequest request;
  request.set_page_size(UINT32_MAX);
  for_each_page(daemon, request, [&](const v1::ListNodesResponse& page) {
    nodes.insert(nodes.end(), page.nodes().begin(), page.nodes().end());
  });
  return nodes;
}

bool has_fleet(client::Client& daemon) {
  v1::ListNodesRequest request;
  request.set_page_size(2);  // At most one is the server.
  try {
    const v1::ListNodesResponse page = daemon.call(request);
    return std::ranges::any_of(page.nodes(), &is_remote);
  } catch (const client::Error& error) {
    if (error.code() != grpc::UNIMPLEMENTED) throw;
    return false;  // Release 1.0 has no nodes.
  }
}

std::vector<v1::Node> fleet_of(client::Client& daemon, const std::string& pool) {
  if (!has_fleet(daemon)) return {};
  std::vector<v1::Node> nodes = all_nodes(daemon);
  std::erase_if(nodes, [&](const v1::Node& node) {
    return !pool.empty() && is_remote(node) && std::ranges::count(node.pools(), pool) == 0;
  });
  return nodes;
}

Table node_table(const std::vector<v1::Node>& nodes) {
  Table table;
  table.add({"NODE", "STATE", "RUNNING", "POOLS", "RESOURCES", "LABELS"});
  for (const v1::Node& node : nodes) {
    std::vector<std::string> resources;
    for (const v1::Resource& resource : node.resources())
      resources.push_back(resource.name() + "=" + describe_use(resource));
    table.add({node.name(), word_for(node.state()),
               node.slots() == 0 ? std::to_string(node.running_count())
                                 : fmt::format("{}/{}", node.running_count(), node.slots()),
               node.server() ? "(server)" : fmt::format("{}", fmt::join(node.pools(), ",")),
               fmt::format("{}", fmt::join(resources, " ")), describe_labels(node.labels())});
  }
  return table;
}

std::vector<Table> overview(const v1::GetStatsResponse& stats, const std::vector<v1::Node>& fleet) {
  std::vector<Table> tables{size_table(stats), resource_table(stats), owner_table(stats),
                            node_table(fleet)};
  std::erase_if(tables, [](const Table& table) { return table.size() == 1; });
  return tables;
}

}  // namespace poold::ctl
