#include "config/pool_tables.h"

#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include "api/pool_options.h"
#include "config/common_keys.h"
#include "config/pool_rules.h"
#include "config/resource_tables.h"

namespace poold::config {
namespace {

std::string usable_user(const std::string& name) {
  const passwd* user = getpwnam(name.c_str());
  if (user == nullptr) throw std::invalid_argument("no user is named " + name);
  if (geteuid() != 0 && geteuid() != user->pw_uid) {
    throw std::invalid_argument("only a daemon that runs as root can run commands as " + name);
  }
  return name;
}

ValueReader into_default_needs(TomlReader& reader, v1::PoolConfig& config) {
  return [&](const toml::node& table) {
    auto& amounts = *config.mutable_resources()->mutable_amounts();
    for (const auto& [name, amount] : read_needs(reader, table)) amounts[name] = to_number(amount);
  };
}

void read_pool(TomlReader& reader, const toml::node& table, PoolSettings& pool) {
  Keys keys{{"user", into(pool.user, &usable_user)},
            {"handlers_only", into(pool.handlers_only, &parse_bool)},
            {"resources", into_default_needs(reader, pool.config)},
            // Not until the key is met, as an empty environment differs from none.
            {"env", [&](const toml::node& env) {
               into_variables(reader, *pool.config.mutable_env()->mutable_variables())(env);
             }}};
  PoolOptionReader options(pool.config);
  for (const PoolOption& option : pool_options()) {
    keys[std::string(option.key)] = [&](const toml::node& value) {
      options.read(option, text_of(value));
    };
  }
  reader.read_keys(table, keys);
}

void read_handler(TomlReader& reader, const toml::node& table, HandlerSettings& handler) {
  handler.cwd = reader.folder();
  const auto needs = [&](const toml::node& node) { handler.resources = read_needs(reader, node); };
  reader.read_keys(table, {{"worker", into_list(handler.worker)},
                           {"plugin", reader.into_path(handler.plugin)},
                           {"idempotent", into(handler.idempotent, &parse_bool)},
                           {"resources", needs},
                           {"retries", into(handler.retries, &retries_of)},
                           {"timeout", into(handler.timeout, &parse_duration)},
                           {"pool", into(handler.pool, &pool_name)},
                           {"cwd", reader.into_path(handler.cwd)},
                           {"env", into_variables(reader, handler.env)},
                           {"max_tasks", into_count(handler.max_tasks)},
                           {"start_grace", into(handler.start_grace, &parse_duration)},
                           {"start_timeout", into(handler.start_timeout, &parse_duration)}});
  if (handler.worker.empty() == handler.plugin.empty()) {
    throw std::invalid_argument("give either worker or plugin");
  }
}

}  // namespace

ValueReader into_pools(TomlReader& reader, Settings& settings) {
  const auto read_one = [&](const std::string& name, const toml::node& table) {
    PoolSettings& pool = settings.pools[name];
    read_pool(reader, table, pool);
    // The limits may come later in the file.
    reader.check_later(table, [&pool, &settings] {
      validate(with_defaults(pool.config, settings.limits), settings.limits);
    });
  };
  return [read_all = named_tables(reader, read_one)](const toml::node& tables) {
    if (tables.is_array()) {
      throw std::invalid_argument("expected a table; the pools that a node serves go under 'pool'");
    }
    read_all(tables);
  };
}

ValueReader into_handlers(TomlReader& reader, Settings& settings) {
  return named_tables(reader, [&](const std::string& name, const toml::node& table) {
    if (is_built_in(name)) throw std::invalid_argument("that handler is built in");
    read_handler(reader, table, settings.handlers[name]);
  });
}

}  // namespace poold::config
