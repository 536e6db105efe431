#pragma once

#include <string>
#include <vector>

#include "client/client.h"
#include "poolctl/format.h"

// Who holds what, and what runs where.
namespace poold::ctl {

std::vector<v1::Node> all_nodes(client::Client& daemon);
// Those that serve the pool, or any if it is empty. None if the server is the only machine.
std::vector<v1::Node> fleet_of(client::Client& daemon, const std::string& pool);
bool has_fleet(client::Client& daemon);

Table node_table(const std::vector<v1::Node>& nodes);

// The tables of sizes, resources, owners and nodes that have something to say, which for the
// simplest use is none.
std::vector<Table> overview(const v1::GetStatsResponse& stats, const std::vector<v1::Node>& fleet);

}  // namespace poold::ctl
