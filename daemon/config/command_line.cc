#include "config/command_line.h"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <CLI/CLI.hpp>

#include "api/pool_options.h"
#include "common/locations.h"
#include "common/posix.h"
#include "common/version.h"
#include "config/address.h"
#include "config/detection.h"
#include "config/file.h"
#include "config/launcher_tables.h"
#include "config/node_options.h"
#include "config/pool_rules.h"

namespace poold::config {
namespace {

namespace fs = std::filesystem;

void apply_node_flags(const CommandLine& line, Settings& settings) {
  for (const NodeOption& option : node_options()) {
    const auto given = line.node_flags.find(std::string(option.key));
    if (given == line.node_flags.end()) continue;
    try {
      NodeOption::Values values = given->second;
      if (option.kind == NodeOption::Kind::kPath) {
        if (values[0].empty()) throw std::invalid_argument("the path is empty");
        values[0] = fs::absolute(values[0]).lexically_normal();
      }
      option.set(settings, values);
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(option.flag() + ": " + error.what());
    }
  }
}

void complete_server(Settings& settings) {
  if (settings.state_dir.empty()) settings.state_dir = user_state_dir();
  if (settings.listen.empty()) settings.listen = {"unix:" + user_socket().string()};
  std::error_code unreadable;
  for (std::string& address : settings.listen) {
    address = normalise_listen_address(address, fs::current_path(unreadable));
  }
  validate(with_defaults(settings.pools[kDefaultPool].config, settings.limits), settings.limits);
  if (settings.pools.size() > settings.limits.max_pools) {
    throw std::invalid_argument("the file has more pools than limits.max_pools");
  }
}

// Servers may share a machine, so the port that one was told to advertise is part of its name.
void complete_shared_store(Settings& settings, bool is_named) {
  constexpr std::size_t kLongestHostPart = 58;  // A name has up to 64 bytes.
  std::string& advertise = settings.store.advertise;
  if (!advertise.empty() && !is_named) {
    settings.node.name = fmt::format("{}-{}", settings.node.name.substr(0, kLongestHostPart),
                                     parse_tcp_address(advertise).port);
  }
  for (const std::string& address : settings.listen) {
    if (!advertise.empty() || socket_path_of(address)) continue;
    const auto [host, port] = parse_tcp_address(address);
    if (port == 0) continue;
    utsname system{};
    check(uname(&system), "cannot find this machine's name");
    advertise = is_wildcard(host) ? fmt::format("{}:{}", &system.nodename[0], port) : address;
  }
}

// Each name has a folder of its own, as nodes may share a machine or a home folder.
void complete_join(Settings& settings) {
  if (settings.state_dir.empty()) {
    settings.state_dir = user_state_dir().concat("-nodes") / settings.node.name;
  }
  if (settings.join.pools.empty()) settings.join.pools = {kDefaultPool};
}

// They may hold a password, and a usage error quotes its argument.
std::string without_database_urls(std::string text) {
  for (const std::string_view scheme : {"postgresql://", "postgres://"}) {
    if (const std::size_t found = text.find(scheme); found != std::string::npos) {
      const std::size_t rest = found + scheme.size();
      text.replace(rest, text.find('\n', rest) - rest, "...");
    }
  }
  return text;
}

void add_node_flags(CLI::App& app, CommandLine& line) {
  using Kind = NodeOption::Kind;
  for (const NodeOption& option : node_options()) {
    CLI::Option* flag =
        option.kind == Kind::kSwitch
            ? app.add_flag(option.flag())
            : app.add_option(option.flag())->type_name(std::string(option.value_name));
    if (option.kind == Kind::kList || option.kind == Kind::kPairs) flag->take_all();
    flag->description(std::string(option.help))->group("Fleet")->each([&](const std::string& text) {
      line.node_flags[std::string(option.key)].push_back(text);
    });
  }
}

}  // namespace

Settings CommandLine::load(const std::optional<std::string>& text) const {
  // The usual file may be that of a server beside the node.
  const fs::path usual_file = node_flags.contains("join")
                                  ? user_config_file().replace_filename("node.toml")
                                  : user_config_file();
  std::error_code unreadable;
  Settings settings;
  if (!file.empty()) {
    settings = read_file(fs::absolute(file), text);
  } else if (text || fs::exists(usual_file, unreadable)) {
    settings = read_file(usual_file, text);
  }

  if (!state_dir.empty()) settings.state_dir = state_dir;
  if (!listen.empty()) settings.listen = listen;
  if (default_pool.ByteSizeLong() > 0) {
    v1::PoolConfig& pool = settings.pools[kDefaultPool].config;
    pool = overlaid(pool, default_pool);
  }
  apply_node_flags(*this, settings);
  check_role(settings);

  const bool is_named = !settings.node.name.empty();
  complete_node(settings.node);
  if (shares_store(settings)) complete_shared_store(settings, is_named);
  settings.join.addresses.empty() ? complete_server(settings) : complete_join(settings);
  check_launchers(settings);
  settings.state_dir = (fs::absolute(settings.state_dir) / "").lexically_normal().parent_path();
  return settings;
}

std::variant<CommandLine, int> parse_command_line(int argc, const char* const* argv) {
  CommandLine line;
  CLI::App app(
      "Runs commands and handler calls on named thread pools, for poolctl and other gRPC clients.",
      "poold");
  app.set_version_flag("--version", std::string("poold ") + release_version());
  app.add_option(
         "--config", line.file,
         "TOML file (default ~/.config/poold/poold.toml, or with --join node.toml, if it exists)")
      ->type_name("FILE");
  app.add_option(
         "--state-dir", line.state_dir,
         "Where tasks are stored (default ~/.local/state/poold, or for a node poold-nodes/NAME)")
      ->type_name("DIR");
  app.add_option("--listen", line.listen,
                 "Repeatable (default unix:$XDG_RUNTIME_DIR/poold/poold.sock)")
      ->type_name("unix:PATH|HOST:PORT")
      ->allow_extra_args(false);
  app.add_flag("--check-config", line.check_only, "Check the configuration and exit");
  app.add_option(
         "--import", line.import_from,
         "Copy a stopped daemon's state folder into the empty database of --store, and exit")
      ->type_name("DIR")
      ->excludes("--check-config");
  PoolOptionReader default_pool(line.default_pool);
  for (const PoolOption& option : pool_options()) {
    app.add_option(option.flag())
        ->description(std::string(option.help))
        ->type_name(std::string(option.value_name))
        ->group("The pool \"default\"")
        ->each([&](const std::string& text) {
          try {
            default_pool.read(option, text);
          } catch (const std::invalid_argument& error) {
            throw CLI::ValidationError(error.what());
          }
        });
  }
  add_node_flags(app, line);
  app.footer(
      "Flags override the file. Examples:\n  poold --core 2 --max 5 --queue 3\n"
      "  poold --join server:7433 --ca-cert server.crt --token-file node.token");
  app.failure_message([](const CLI::App* failed, const CLI::Error& error) {
    return without_database_urls(CLI::FailureMessage::simple(failed, error));
  });
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsageStatus;
  }
  return line;
}

}  // namespace poold::config
