#pragma once

#include "failover/identity.h"

// The pools, the schedules and the retention are the whole fleet's. They come from one server's
// file, and another that takes over keeps them, whatever its own says, until it is told to reload.
namespace poold::failover {

inline constexpr const char* kSettingsRecord = "settings";

// What this server's file says, with this server as the source.
stored::SharedSettings shared_part_of(const config::Settings& settings);

// For a server that begins to lead. Changes `settings` to those that it must run with, and returns
// what to store. Its own file counts only if the stored ones came from there. Throws StoreError.
stored::SharedSettings inherit_settings(const FleetRecords& records, config::Settings& settings);

// How the file differs from the stored settings, a sentence each. Throws StoreError.
std::vector<std::string> warnings_about(const config::Settings& file, const FleetRecords& records);

}  // namespace poold::failover
