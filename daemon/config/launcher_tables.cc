#include "config/launcher_tables.h"

#include <absl/strings/match.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "common/locations.h"
#include "common/text.h"
#include "config/node_options.h"

namespace poold::config {
namespace {

constexpr std::size_t kMostLaunchers = 32;
// A node's name is its launcher's and a suffix.
constexpr std::size_t kLongestLauncherName = 48;
// With the launcher's own two, that is all that a node may have.
constexpr std::size_t kMostLauncherLabels = 62;

// With these, sbatch would not start one job that squeue can find by its name, and return. A colon
// begins another part of a heterogeneous job.
constexpr std::array<std::string_view, 16> kReservedSbatchOptions{
    "--array", "-a", "--clusters", "-M",          "--job-name", "-J",    "--wait", "-W",
    "--quiet", "-Q", "--wrap",     "--test-only", "--requeue",  "--uid", "--help", ":"};

void check_sbatch_args(const std::vector<std::string>& args) {
  if (!args.empty() && !args.front().starts_with('-')) {
    throw std::invalid_argument(R"(expected options of sbatch, like ["--time=4:00:00"])");
  }
  for (const std::string_view arg : args) {
    const std::string_view option = arg.substr(0, arg.starts_with("--") ? arg.find('=') : 2);
    // sbatch takes the start of a long option for the whole, as in --cluster.
    const auto is_meant = [&](std::string_view reserved) {
      return option.starts_with("--") ? reserved.starts_with(option) : reserved == option;
    };
    if (std::ranges::none_of(kReservedSbatchOptions, is_meant)) continue;
    throw std::invalid_argument(fmt::format("a launcher cannot use sbatch's {}", option));
  }
}

// Reads a value as a node's own file would have it.
ValueReader into_node_option(TomlReader& reader, std::string_view key, Settings& node) {
  const NodeOption& option = *std::ranges::find(node_options(), key, &NodeOption::key);
  return [&](const toml::node& value) { option.set(node, values_of(reader, option.kind, value)); };
}

void check_launcher(const LauncherSettings& launcher) {
  if (launcher.min > launcher.max) {
    throw std::invalid_argument(
        fmt::format("min ({}) is above max ({})", launcher.min, launcher.max));
  }
  if (launcher.start_timeout == Duration::zero()) {
    throw std::invalid_argument("start_timeout must be above 0");
  }
  if (launcher.labels.contains(kLauncherLabel) || launcher.labels.contains(kJobLabel)) {
    throw std::invalid_argument(
        fmt::format("the launcher sets the labels {} and {} itself", kLauncherLabel, kJobLabel));
  }
  if (launcher.labels.size() > kMostLauncherLabels) {
    throw std::invalid_argument(
        fmt::format("a launcher has at most {} labels", kMostLauncherLabels));
  }
}

LauncherSettings read_launcher(TomlReader& reader, const toml::node& table) {
  LauncherSettings launcher;
  Settings node;
  bool has_kind = false;
  bool has_max = false;
  const auto read_kind = [&](const toml::node& kind) {
    has_kind = absl::EqualsIgnoreCase(text_of(kind), "slurm");
    if (!has_kind) throw std::invalid_argument(R"(the only kind is "slurm")");
  };
  const auto read_max = [&](const toml::node& max) {
    into_count(launcher.max)(max);
    has_max = true;
  };
  const auto read_args = [&](const toml::node& args) {
    check_sbatch_args(launcher.args = list_of(args));
  };
  reader.read_keys(table, {{"kind", read_kind},
                           {"pools", into_node_option(reader, "pool", node)},
                           {"min", into_count(launcher.min)},
                           {"max", read_max},
                           {"keep_alive", into(launcher.keep_alive, &parse_duration)},
                           {"start_timeout", into(launcher.start_timeout, &parse_duration)},
                           {"args", read_args},
                           {"command", into_list(launcher.command)},
                           {"join", into_node_option(reader, "join", node)},
                           {"ca_cert", reader.into_path(launcher.ca_cert)},
                           {"slots", into_node_option(reader, "slots", node)},
                           {"node_label", into_node_option(reader, "node_label", node)}});
  if (!has_kind) throw std::invalid_argument(R"(needs kind = "slurm")");
  if (!has_max) throw std::invalid_argument("needs max, the most nodes that it may have");
  if (!node.join.pools.empty()) launcher.pools = node.join.pools;
  launcher.join = node.join.addresses;
  launcher.slots = node.node.slots;
  launcher.labels = node.node.labels;
  check_launcher(launcher);
  return launcher;
}

}  // namespace

ValueReader into_launchers(TomlReader& reader, std::map<std::string, LauncherSettings>& launchers) {
  return [&](const toml::node& tables) {
    reader.read_entries(tables, [&](const std::string& name, const toml::node& table) {
      if (!is_valid_name(name)) throw std::invalid_argument(fmt::format("a name is {}", kNameRule));
      if (name.size() > kLongestLauncherName) {
        throw std::invalid_argument(
            fmt::format("a launcher's name has at most {} characters", kLongestLauncherName));
      }
      launchers[name] = read_launcher(reader, table);
    });
    if (launchers.size() > kMostLaunchers) {
      throw std::invalid_argument(fmt::format("there can be at most {} launchers", kMostLaunchers));
    }
  };
}

void check_launchers(const Settings& settings) {
  if (settings.launchers.empty()) return;
  if (!settings.join.addresses.empty()) {
    throw std::invalid_argument("[launchers] is for a server, not with --join");
  }
  if (std::ranges::all_of(settings.listen, [](const std::string& address) {
        return socket_path_of(address).has_value();
      })) {
    throw std::invalid_argument(
        R"(a launcher's nodes join over TCP; add an address such as "0.0.0.0:7433" to listen)");
  }
  std::uint64_t room = settings.limits.max_nodes;
  for (const auto& [name, launcher] : settings.launchers) {
    if (launcher.max > room) {
      throw std::invalid_argument(
          fmt::format("the launchers' max adds up to more than limits.max_nodes ({})",
                      settings.limits.max_nodes));
    }
    room -= launcher.max;
  }
}

}  // namespace poold::config
