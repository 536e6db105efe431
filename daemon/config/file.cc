#include "config/file.h"

#include <fmt/format.h>
#include <grp.h>

#include "common/posix.h"
#include "config/address.h"
#include "config/hook_tables.h"
#include "config/launcher_tables.h"
#include "config/node_options.h"
#include "config/pool_tables.h"
#include "config/resource_tables.h"
#include "config/schedule_tables.h"
#include "config/toml_reader.h"
#include "config/users_table.h"

namespace poold::config {
namespace {

std::string existing_group(const std::string& name) {
  if (getgrnam(name.c_str()) == nullptr) throw std::invalid_argument("no group is named " + name);
  return name;
}

std::string tcp_address(const std::string& text) {
  parse_tcp_address(text);
  return text;
}

Keys retention_keys(Retention& retention) {
  return {{"max_age", into(retention.max_age, &parse_duration)},
          {"max_tasks", into_count(retention.max_tasks)},
          {"max_bytes", into_size(retention.max_bytes)},
          {"max_memory_tasks", into_count(retention.max_memory_tasks)},
          {"max_memory_bytes", into_size(retention.max_memory_bytes)}};
}

Keys limit_keys(Limits& limits) {
  // A payload and a result must fit in one row of the store, and a spec in one page of a list.
  return {{"max_payload_bytes", into_size(limits.max_payload_bytes, 256 << 20)},
          {"max_spec_bytes", into_size(limits.max_spec_bytes, 2 << 20)},
          {"max_output_bytes", into_size(limits.max_output_bytes)},
          {"max_unfinished_tasks", into_count(limits.max_unfinished_tasks, 1)},
          {"max_unfinished_bytes", into_size(limits.max_unfinished_bytes)},
          {"max_waiting_tasks", into_count(limits.max_waiting_tasks)},
          {"max_dependencies", into_count(limits.max_dependencies)},
          {"max_workers", into_count(limits.max_workers, 1)},
          {"max_caller_runs", into_count(limits.max_caller_runs)},
          {"max_pools", into_count(limits.max_pools, 1)},
          {"max_open_calls", into_count(limits.max_open_calls, 1)},
          {"max_keys", into_count(limits.max_keys)},
          {"max_shapes", into_count(limits.max_shapes)},
          {"max_nodes", into_count(limits.max_nodes)}};
}

ValueReader into_listen(const TomlReader& reader, std::vector<std::string>& listen) {
  return [&](const toml::node& node) {
    for (const std::string& address :
         node.is_string() ? std::vector{text_of(node)} : list_of(node)) {
      listen.push_back(normalise_listen_address(address, reader.folder()));
    }
    if (listen.empty()) throw std::invalid_argument("needs at least one address");
  };
}

ValueReader into_tls(TomlReader& reader, Tls& tls) {
  return [&](const toml::node& table) {
    reader.read_keys(table, {{"cert", reader.into_path(tls.cert)},
                             {"key", reader.into_path(tls.key)},
                             {"names", into_list(tls.names)}});
    if (tls.cert.empty() != tls.key.empty()) throw std::invalid_argument("give both cert and key");
  };
}

Settings read_root(const std::filesystem::path& file, const toml::table& root) {
  Settings settings;
  settings.file = file;
  TomlReader reader(file);
  Keys keys{
      {"state_dir", reader.into_path(settings.state_dir)},
      {"listen", into_listen(reader, settings.listen)},
      {"socket_group", into(settings.socket_group, &existing_group)},
      {"stop_grace", into(settings.stop_grace, &parse_duration)},
      {"kill_grace", into(settings.kill_grace, &parse_duration)},
      {"pools", into_pools(reader, settings)},
      {"handlers", into_handlers(reader, settings)},
      {"schedules", into_schedules(reader, settings)},
      {"hooks", into_hooks(reader, settings)},
      {"resources", into_supplies(reader, settings.node)},
      {"users", into_users(reader, settings.users)},
      {"launchers", into_launchers(reader, settings.launchers)},
      {"tls", into_tls(reader, settings.tls)},
      {"metrics", reader.table_of({{"listen", into(settings.metrics_listen, &tcp_address)}})},
      {"http", reader.table_of({{"listen", into(settings.http_listen, &tcp_address)}})},
      {"retention", reader.table_of(retention_keys(settings.retention))},
      {"limits", reader.table_of(limit_keys(settings.limits))},
  };
  for (const NodeOption& option : node_options()) {
    keys[std::string(option.key)] = [&](const toml::node& node) {
      option.set(settings, values_of(reader, option.kind, node));
    };
  }
  reader.read_keys(root, keys);
  reader.run_later_checks();
  return settings;
}

}  // namespace

Settings read_file(const std::filesystem::path& file, std::optional<std::string> text) {
  try {
    if (!text) text = poold::read_file(file);
    Settings settings = read_root(file, toml::parse(*text));
    settings.text = std::move(*text);
    return settings;
  } catch (const toml::parse_error& error) {
    throw std::invalid_argument(fmt::format("{}:{}: not TOML: {}", file.string(),
                                            error.source().begin.line, error.description()));
  } catch (const std::system_error& error) {
    throw std::invalid_argument(error.what());
  }
}

}  // namespace poold::config
