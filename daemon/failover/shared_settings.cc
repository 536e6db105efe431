#include "failover/shared_settings.h"

#include <fmt/format.h>
#include <google/protobuf/util/message_differencer.h>

#include "store/error.h"

namespace poold::failover {
namespace {

std::optional<stored::SharedSettings> settings_in(const FleetRecords& records) {
  const auto found = records.find(kSettingsRecord);
  if (found == records.end()) return {};
  stored::SharedSettings settings;
  if (settings.ParseFromString(found->second)) return settings;
  throw store::StoreError("the store is damaged: the servers' settings are unreadable");
}

template <class Tables>
void add_differences(std::string_view kind, const Tables& a, const Tables& b,
                     std::set<std::string>& names) {
  for (const auto& [one, other] : {std::pair(&a, &b), std::pair(&b, &a)}) {
    for (const auto& [name, table] : *one) {
      const auto twin = other->find(name);
      if (twin == other->end() ||
          !google::protobuf::util::MessageDifferencer::Equals(table, twin->second)) {
        names.insert(fmt::format("[{}.{}]", kind, name));
      }
    }
  }
}

// A zone that this machine lacks must not keep it from leading.
config::ScheduleSettings inherited_schedule(const v1::ScheduleSpec& spec) try {
  return {spec, cron::Timetable(spec.cron(), spec.time_zone())};
} catch (const std::invalid_argument&) {
  return {spec};
}

// The names of the tables that differ.
std::set<std::string> differences(const stored::SharedSettings& a,
                                  const stored::SharedSettings& b) {
  std::set<std::string> tables;
  add_differences("pools", a.pools(), b.pools(), tables);
  add_differences("schedules", a.schedules(), b.schedules(), tables);
  if (a.max_age() != b.max_age() || a.max_tasks() != b.max_tasks() ||
      a.max_bytes() != b.max_bytes()) {
    tables.insert("[retention]");
  }
  return tables;
}

}  // namespace

stored::SharedSettings shared_part_of(const config::Settings& settings) {
  stored::SharedSettings shared;
  shared.set_source(fmt::format("{}:{}", settings.node.name, settings.state_dir.string()));
  for (const auto& [name, pool] : settings.pools) {
    stored::SharedSettings::Pool& entry = (*shared.mutable_pools())[name];
    *entry.mutable_config() = pool.config;
    entry.set_user(pool.user);
    entry.set_handlers_only(pool.handlers_only);
  }
  for (const auto& [name, schedule] : settings.schedules) {
    (*shared.mutable_schedules())[name] = schedule.spec;
  }
  shared.set_max_age(settings.retention.max_age.count());
  shared.set_max_tasks(settings.retention.max_tasks);
  shared.set_max_bytes(settings.retention.max_bytes);
  for (const auto& [name, handler] : settings.handlers) shared.add_handlers(name);
  for (const auto& [name, hook] : settings.hooks) shared.add_hooks(name);
  return shared;
}

stored::SharedSettings inherit_settings(const FleetRecords& records, config::Settings& settings) {
  stored::SharedSettings own = shared_part_of(settings);
  std::optional<stored::SharedSettings> shared = settings_in(records);
  if (!shared || shared->source() == own.source()) return own;
  if (differences(*shared, own).empty()) {
    shared->set_source(own.source());
    return *shared;
  }
  settings.pools.clear();
  for (const auto& [name, pool] : shared->pools()) {
    settings.pools[name] = {pool.config(), pool.user(), pool.handlers_only()};
  }
  settings.schedules.clear();
  for (const auto& [name, spec] : shared->schedules()) {
    settings.schedules[name] = inherited_schedule(spec);
  }
  settings.retention.max_age = Duration(shared->max_age());
  settings.retention.max_tasks = shared->max_tasks();
  settings.retention.max_bytes = shared->max_bytes();
  shared->clear_source();
  return *shared;
}

std::vector<std::string> warnings_about(const config::Settings& file, const FleetRecords& records) {
  const std::optional<stored::SharedSettings> shared = settings_in(records);
  if (!shared) return {};
  const stored::SharedSettings own = shared_part_of(file);
  std::vector<std::string> warnings;
  if (const std::set<std::string> tables = differences(*shared, own); !tables.empty()) {
    warnings.push_back(fmt::format(
        "this server's file differs from the fleet's settings in {}; they stay as they are until "
        "the leader is reloaded",
        fmt::join(tables, ", ")));
  }
  for (const std::string& handler : shared->handlers()) {
    if (file.handlers.contains(handler)) continue;
    warnings.push_back(fmt::format("this server's file lacks the fleet's handler {}", handler));
  }
  for (const std::string& hook : shared->hooks()) {
    if (file.hooks.contains(hook)) continue;
    warnings.push_back(fmt::format("this server's file lacks the fleet's hook {}", hook));
  }
  return warnings;
}

}  // namespace poold::failover
