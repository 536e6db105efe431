#include "config/command_line.h"

#include <CLI/CLI.hpp>

#include "api/pool_options.h"
#include "common/locations.h"
#include "config/address.h"
#include "config/detection.h"
#include "config/file.h"
#include "config/pool_rules.h"

namespace poold::config {

namespace fs = std::filesystem;

Settings CommandLine::load(const std::optional<std::string>& text) const {
  std::error_code unreadable;
  Settings settings;
  if (!file.empty()) {
    settings = read_file(fs::absolute(file), text);
  } else if (text || fs::exists(user_config_file(), unreadable)) {
    settings = read_file(user_config_file(), text);
  }

  if (!state_dir.empty()) settings.state_dir = state_dir;
  if (settings.state_dir.empty()) settings.state_dir = user_state_dir();
  settings.state_dir = (fs::absolute(settings.state_dir) / "").lexically_normal().parent_path();

  if (!listen.empty()) settings.listen = listen;
  if (settings.listen.empty()) settings.listen = {"unix:" + user_socket().string()};
  for (std::string& address : settings.listen) {
    address = normalise_listen_address(address, fs::current_path(unreadable));
  }

  v1::PoolConfig& pool = settings.pools[kDefaultPool].config;
  pool = overlaid(pool, default_pool);
  validate(with_defaults(pool), settings.limits);
  if (settings.pools.size() > settings.limits.max_pools) {
    throw std::invalid_argument("the file has more pools than limits.max_pools");
  }
  complete_node(settings.node);
  return settings;
}

std::variant<CommandLine, int> parse_command_line(int argc, const char* const* argv) {
  CommandLine line;
  CLI::App app(
      "Runs commands and handler calls on named thread pools, for poolctl and other gRPC clients.",
      "poold");
  app.set_version_flag("--version", "poold " POOLD_VERSION);
  app.add_option("--config", line.file,
                 "TOML file (default ~/.config/poold/poold.toml, if it exists)")
      ->type_name("FILE");
  app.add_option("--state-dir", line.state_dir,
                 "Where tasks are stored (default ~/.local/state/poold)")
      ->type_name("DIR");
  app.add_option("--listen", line.listen,
                 "Repeatable (default unix:$XDG_RUNTIME_DIR/poold/poold.sock)")
      ->type_name("unix:PATH|HOST:PORT")
      ->allow_extra_args(false);
  app.add_flag("--check-config", line.check_only, "Check the configuration and exit");
  for (const PoolOption& option : pool_options()) {
    app.add_option(option.flag())
        ->description(std::string(option.help))
        ->type_name(std::string(option.value_name))
        ->group("The pool \"default\"")
        ->each([&](const std::string& text) {
          try {
            option.set(line.default_pool, text);
          } catch (const std::invalid_argument& error) {
            throw CLI::ValidationError(error.what());
          }
        });
  }
  app.footer("Flags override the file. Example:\n  poold --core 2 --max 5 --queue 3");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsageStatus;
  }
  return line;
}

}  // namespace poold::config
