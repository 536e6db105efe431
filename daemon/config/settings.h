#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "api/resources.h"
#include "common/units.h"
#include "config/launcher_settings.h"
#include "cron/timetable.h"
#include "poold/v1/pool.pb.h"
#include "poold/v1/schedule_service.pb.h"

// The daemon's validated settings. The initial values here are the defaults.
namespace poold::config {

inline constexpr const char* kDefaultPool = "default";
// The built-in handlers.
inline constexpr std::string_view kEcho = "echo";
inline constexpr std::string_view kSleep = "sleep";

struct PoolSettings {
  v1::PoolConfig config;  // Only what was written, so that a change can be recognised.
  std::string user;
  bool handlers_only = false;
};

struct HandlerSettings {
  std::vector<std::string> worker;
  std::filesystem::path plugin;
  bool idempotent = false;
  // Defaults for its calls.
  Amounts resources;
  std::optional<std::uint32_t> retries;
  std::optional<Duration> timeout;
  std::string pool;  // Empty if it names none.
  // For workers only.
  std::filesystem::path cwd;
  std::map<std::string, std::string> env;
  std::uint64_t max_tasks = 0;  // Zero never recycles.
  Duration start_timeout = std::chrono::minutes(5);
  Duration start_grace{};

  bool operator==(const HandlerSettings&) const = default;
};

struct ScheduleSettings {
  v1::ScheduleSpec spec;
  // Absent only for one from another server's file, if this machine lacks its zone.
  std::optional<cron::Timetable> timetable;
};

struct HookSettings {
  std::vector<std::string> run;
  // Which ends it is for. Empty stands for all.
  std::set<v1::TaskState> on;
  std::set<std::string> pools;
  std::filesystem::path cwd;
  std::map<std::string, std::string> env;
  Duration timeout = std::chrono::seconds(30);
  std::uint32_t retries = 20;
};

// How much a node has of one resource.
struct Supply {
  Amount amount = 0;
  std::vector<std::string> devices;  // If there are any, each is one whole.

  bool operator==(const Supply&) const = default;
};

// What this machine offers to pools.
struct NodeSettings {
  std::string name;
  std::uint64_t slots = 0;  // Zero if it was not given.
  std::map<std::string, std::string> labels;
  std::map<std::string, Supply> resources;  // As declared, or else as detected.
  bool are_gpus_declared = false;
  bool no_work = false;  // For a server.
};

// For a daemon that is a node of another.
struct Join {
  std::vector<std::string> addresses;  // Empty for a server.
  std::filesystem::path ca_cert;
  std::filesystem::path token_file;
  std::vector<std::string> pools;

  bool operator==(const Join&) const = default;
};

// For a server that shares a PostgreSQL database with others.
struct SharedStore {
  std::string url;        // Empty for the embedded store. It may hold a password.
  std::string advertise;  // Where the others reach this server. Empty if nowhere.
  Duration leader_timeout = std::chrono::seconds(5);

  bool operator==(const SharedStore&) const = default;
};

// What is open to all the users of this machine.
struct Users {
  std::filesystem::path socket;  // Empty if nothing is.
  std::vector<std::string> pools;
  std::vector<std::string> handlers;
};

struct Tls {
  std::filesystem::path cert;
  std::filesystem::path key;
  std::vector<std::string> names;  // Further names for the certificate that the daemon makes.

  bool operator==(const Tls&) const = default;
};

struct Retention {
  Duration max_age = std::chrono::days(7);
  std::uint64_t max_tasks = 1'000'000;
  std::uint64_t max_bytes = std::uint64_t{10} << 30;
  // The history of pools that are not durable.
  std::uint64_t max_memory_tasks = 10'000;
  std::uint64_t max_memory_bytes = 64 << 20;
};

struct Limits {
  std::uint64_t max_payload_bytes = 16 << 20;
  std::uint64_t max_spec_bytes = 1 << 20;
  std::uint64_t max_output_bytes = 256 << 20;
  std::uint64_t max_unfinished_tasks = 2'000'000;
  std::uint64_t max_unfinished_bytes = std::uint64_t{2} << 30;
  std::uint64_t max_waiting_tasks = 100'000;
  std::uint64_t max_dependencies = 10'000;
  std::uint64_t max_workers = 4096;
  std::uint64_t max_caller_runs = 64;
  std::uint64_t max_pools = 256;
  std::uint64_t max_open_calls = 20'000;
  std::uint64_t max_keys = 500'000;
  std::uint64_t max_shapes = 2000;
  std::uint64_t max_nodes = 2000;
};

struct Settings {
  std::filesystem::path file;  // Empty if there is none.
  std::string text;            // What the file held.
  std::filesystem::path state_dir;
  std::vector<std::string> listen;
  std::string socket_group;
  Duration stop_grace = std::chrono::seconds(30);
  Duration kill_grace = std::chrono::seconds(10);
  std::map<std::string, PoolSettings> pools;
  std::map<std::string, HandlerSettings> handlers;
  std::map<std::string, ScheduleSettings> schedules;
  std::map<std::string, HookSettings> hooks;
  NodeSettings node;
  Duration node_timeout = std::chrono::minutes(1);
  Join join;
  SharedStore store;
  Users users;
  std::map<std::string, LauncherSettings> launchers;
  Tls tls;
  std::string metrics_listen;
  std::string http_listen;
  Retention retention;
  Limits limits;
};

inline bool shares_store(const Settings& settings) { return !settings.store.url.empty(); }

inline bool is_built_in(std::string_view handler) { return handler == kEcho || handler == kSleep; }

inline bool has_workers(const Settings& settings, const std::string& handler) {
  const auto found = settings.handlers.find(handler);
  return found != settings.handlers.end() && !found->second.worker.empty();
}

// For a task that names no pool. The handler is empty if the task has none.
inline std::string default_pool_for(const Settings& settings, const std::string& handler) {
  const auto found = settings.handlers.find(handler);
  const bool has_own = found != settings.handlers.end() && !found->second.pool.empty();
  return has_own ? found->second.pool : kDefaultPool;
}

// With the built-in ones.
inline std::set<std::string_view> handler_names(const Settings& settings) {
  std::set<std::string_view> names{kEcho, kSleep};
  for (const auto& [name, handler] : settings.handlers) names.insert(name);
  return names;
}

}  // namespace poold::config
