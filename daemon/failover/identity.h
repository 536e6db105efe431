#pragma once

#include <map>
#include <optional>

#include "config/settings.h"
#include "store/records.pb.h"

// What makes the servers of one store a single daemon to their clients, and to each other.
namespace poold::failover {

// The records of the kind kFleet, by name.
using FleetRecords = std::map<std::string, std::string>;

inline constexpr const char* kIdentityRecord = "identity";

// Absent until the first leader has completed it. Throws StoreError.
std::optional<stored::Identity> identity_in(const FleetRecords& records);
// Makes whatever the stored one lacks.
stored::Identity completed_identity(const FleetRecords& records);

// Writes this server's certificate and its token for the others into its state folder.
void install_identity(const config::Settings& settings, const stored::Identity& identity);
// How this server, when it stands by, joins the leader at that address.
config::Join join_for(const config::Settings& settings, const std::string& leader);

}  // namespace poold::failover
