#include "config/node_options.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "common/text.h"
#include "config/address.h"

namespace poold::config {
namespace {

using Values = NodeOption::Values;

constexpr std::size_t kMostNodeLabels = 64;
constexpr std::size_t kLongestNodeLabel = 256;  // As for what a task can require.
constexpr std::uint64_t kMostSlots = 65536;
// Heartbeats need several chances within it, and a lease longer than this protects nothing.
constexpr Duration kShortestNodeTimeout = std::chrono::seconds(1);
constexpr Duration kLongestNodeTimeout = std::chrono::days(7);
constexpr Duration kShortestLeaderTimeout = std::chrono::seconds(1);
constexpr Duration kLongestLeaderTimeout = std::chrono::hours(1);

const std::string& checked_name(const std::string& name) {
  if (is_valid_name(name)) return name;
  throw std::invalid_argument(
      fmt::format("'{}' is not a name, which is {}", printable(name), kNameRule));
}

const std::string& checked_address(const std::string& address) {
  if (address.starts_with("unix:") || address.find(':') == std::string::npos ||
      address.find_first_of("/ ,") != std::string::npos || printable(address) != address ||
      parse_tcp_address(address).port == 0) {
    throw std::invalid_argument(
        fmt::format("'{}' is not a server's HOST:PORT", printable(address)));
  }
  return address;
}

void set_join(Settings& settings, const Values& values) {
  settings.join.addresses.clear();
  for (const std::string& value : values) {
    for (const std::string& address : Values(absl::StrSplit(value, ','))) {
      settings.join.addresses.push_back(checked_address(address));
    }
  }
  if (values.empty()) throw std::invalid_argument("needs at least one address");
}

void set_served_pools(Settings& settings, const Values& values) {
  if (values.empty()) throw std::invalid_argument("needs at least one pool");
  std::set<std::string> pools;
  for (const std::string& name : values) pools.insert(checked_name(name));
  settings.join.pools.assign(pools.begin(), pools.end());
}

void set_slots(Settings& settings, const Values& values) {
  settings.node.slots = parse_number(values[0], kMostSlots);
  if (settings.node.slots == 0) {
    throw std::invalid_argument(
        "must be at least 1; a server that is to run nothing takes --no-work");
  }
}

void set_node_labels(Settings& settings, const Values& values) {
  if (values.size() > kMostNodeLabels) {
    throw std::invalid_argument(fmt::format("a node has at most {} labels", kMostNodeLabels));
  }
  settings.node.labels.clear();
  for (const std::string& pair : values) {
    const std::size_t equals = pair.find('=');
    if (equals == 0 || equals == std::string::npos) {
      throw std::invalid_argument(fmt::format("'{}' is not KEY=VALUE", printable(pair)));
    }
    const std::string key = pair.substr(0, equals);
    const std::string value = pair.substr(equals + 1);
    if (std::max(key.size(), value.size()) > kLongestNodeLabel || printable(pair) != pair) {
      throw std::invalid_argument(fmt::format(
          "a label's key and its value are each up to {} bytes of plain text", kLongestNodeLabel));
    }
    if (!settings.node.labels.emplace(key, value).second) {
      throw std::invalid_argument(fmt::format("the label {} is given twice", printable(key)));
    }
  }
}

void set_node_timeout(Settings& settings, const Values& values) {
  settings.node_timeout = parse_duration(values[0]);
  if (settings.node_timeout < kShortestNodeTimeout || settings.node_timeout > kLongestNodeTimeout) {
    throw std::invalid_argument("must be from 1s to 7d");
  }
}

// The value is never shown, as it may hold a password.
void set_store(Settings& settings, const Values& values) {
  settings.store.url = values[0];
  if (values[0].starts_with("postgresql://") || values[0].starts_with("postgres://")) return;
  throw std::invalid_argument(
      "must be a URL that starts with postgresql://; leave it out for the embedded store");
}

void set_advertise(Settings& settings, const Values& values) {
  settings.store.advertise = checked_address(values[0]);
  if (is_wildcard(parse_tcp_address(values[0]).host)) {
    throw std::invalid_argument("needs an address that other machines can dial");
  }
}

void set_leader_timeout(Settings& settings, const Values& values) {
  const Duration timeout = settings.store.leader_timeout = parse_duration(values[0]);
  if (timeout < kShortestLeaderTimeout || timeout > kLongestLeaderTimeout) {
    throw std::invalid_argument("must be from 1s to 1h");
  }
}

constexpr std::array<NodeOption, 12> kNodeOptions{{
    {"join", NodeOption::Kind::kList, "HOST:PORT[,...]", "Be a node of this server", &set_join},
    {"ca_cert", NodeOption::Kind::kPath, "FILE", "The server's certificate, or its authority's",
     [](Settings& settings, const Values& values) { settings.join.ca_cert = values[0]; }},
    {"token_file", NodeOption::Kind::kPath, "FILE", "Holds a token of the role node",
     [](Settings& settings, const Values& values) { settings.join.token_file = values[0]; }},
    {"pool", NodeOption::Kind::kList, "POOL", "A pool to serve; repeatable (default: default)",
     &set_served_pools},
    {"name", NodeOption::Kind::kText, "NAME", "This machine's name (default: its host name)",
     [](Settings& settings, const Values& values) {
       settings.node.name = checked_name(values[0]);
     }},
    {"slots", NodeOption::Kind::kText, "N",
     "The most tasks at once on this machine (default for a node: its CPUs)", &set_slots},
    {"node_label", NodeOption::Kind::kPairs, "KEY=VALUE",
     "A label of this machine, for tasks to --require; repeatable", &set_node_labels},
    {"no_work", NodeOption::Kind::kSwitch, "", "Leave all tasks to the nodes",
     [](Settings& settings, const Values& values) {
       settings.node.no_work = parse_bool(values[0]);
     }},
    {"node_timeout", NodeOption::Kind::kText, "DURATION",
     "How long a node may be silent before it is lost (default 1m)", &set_node_timeout},
    {"store", NodeOption::Kind::kText, "URL",
     "Keep all state in this PostgreSQL database, which other servers may share", &set_store},
    {"advertise", NodeOption::Kind::kText, "HOST:PORT",
     "Where others reach this server when it leads (default: its first TCP address)",
     &set_advertise},
    {"leader_timeout", NodeOption::Kind::kText, "DURATION",
     "How long a leader may be silent before another takes over (default 5s)", &set_leader_timeout},
}};

void check_server_role(const Settings& settings) {
  const auto needs_join = [](bool is_given, std::string_view flag) {
    if (is_given) throw std::invalid_argument(fmt::format("{} is for a node; give --join", flag));
  };
  needs_join(!settings.join.ca_cert.empty() && !shares_store(settings), "--ca-cert");
  needs_join(!settings.join.token_file.empty(), "--token-file");
  needs_join(!settings.join.pools.empty(), "--pool");
  if (!shares_store(settings) && settings.store != SharedStore()) {
    throw std::invalid_argument("--advertise and --leader-timeout need --store");
  }
  if (settings.node.no_work && settings.node.slots > 0) {
    throw std::invalid_argument("give --no-work or --slots, not both");
  }
}

void check_node_role(const Settings& settings) {
  const auto is_for_servers = [](bool is_given, std::string_view what) {
    if (!is_given) return;
    throw std::invalid_argument(fmt::format("{} is for a server, not with --join", what));
  };
  is_for_servers(!settings.listen.empty(), "--listen");
  is_for_servers(!settings.pools.empty(), "setting up a pool");
  is_for_servers(settings.node.no_work, "--no-work");
  is_for_servers(settings.node_timeout != Settings().node_timeout, "--node-timeout");
  is_for_servers(settings.store != SharedStore(), "--store, --advertise or --leader-timeout");
  is_for_servers(!settings.users.socket.empty(), "[users]");
  is_for_servers(!settings.socket_group.empty(), "socket_group");
  is_for_servers(settings.tls != Tls(), "[tls]");
  is_for_servers(!settings.metrics_listen.empty(), "[metrics]");
  is_for_servers(!settings.http_listen.empty(), "[http]");
  for (const auto& [name, handler] : settings.handlers) {
    is_for_servers(!handler.resources.empty(), "handlers." + name + ".resources");
    is_for_servers(handler.retries.has_value(), "handlers." + name + ".retries");
    is_for_servers(handler.timeout.has_value(), "handlers." + name + ".timeout");
    is_for_servers(!handler.pool.empty(), "handlers." + name + ".pool");
  }
  if (settings.join.ca_cert.empty()) {
    throw std::invalid_argument(
        "--join needs --ca-cert, a copy of tls/server.crt from the server's state folder");
  }
  if (settings.join.token_file.empty()) {
    throw std::invalid_argument(
        "--join needs --token-file, with what 'poolctl token create NAME --role node' prints");
  }
}

}  // namespace

std::string NodeOption::flag() const {
  std::string flag = "--" + std::string(key);
  std::replace(flag.begin(), flag.end(), '_', '-');
  return flag;
}

std::span<const NodeOption> node_options() { return kNodeOptions; }

NodeOption::Values values_of(TomlReader& reader, NodeOption::Kind kind, const toml::node& node) {
  using Kind = NodeOption::Kind;
  if (kind == Kind::kPath) {
    std::filesystem::path path;
    reader.into_path(path)(node);
    return {path.string()};
  }
  if (kind == Kind::kPairs && node.is_table()) {
    NodeOption::Values pairs;
    reader.read_entries(node, [&](const std::string& key, const toml::node& value) {
      pairs.push_back(key + "=" + text_of(value));
    });
    return pairs;
  }
  const bool is_list = (kind == Kind::kList || kind == Kind::kPairs) && node.is_array();
  return is_list ? list_of(node) : std::vector{text_of(node)};
}

void check_role(const Settings& settings) {
  settings.join.addresses.empty() ? check_server_role(settings) : check_node_role(settings);
}

}  // namespace poold::config
