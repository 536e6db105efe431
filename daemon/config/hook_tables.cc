#include "config/hook_tables.h"

#include <fmt/format.h>

#include "api/values.h"
#include "config/common_keys.h"

namespace poold::config {
namespace {

constexpr std::size_t kMostHooks = 32;

std::set<v1::TaskState> final_states_of(const toml::node& node) {
  std::set<v1::TaskState> states;
  for (const std::string& word : list_of(node)) {
    const auto state = parse_word<v1::TaskState>(word);
    if (!is_final(state)) throw std::invalid_argument("a task does not end as " + word);
    states.insert(state);
  }
  if (states.empty()) throw std::invalid_argument("the list is empty; leave it out for every end");
  return states;
}

HookSettings read_hook(TomlReader& reader, const toml::node& table) {
  HookSettings hook{.cwd = reader.folder()};
  const auto pools = [&](const toml::node& node) {
    for (const std::string& name : list_of(node)) hook.pools.insert(pool_name(name));
    if (hook.pools.empty()) throw std::invalid_argument("the list is empty; leave it out for all");
  };
  reader.read_keys(table, {{"run", [&](const toml::node& node) { hook.run = argv_of(node); }},
                           {"on", [&](const toml::node& node) { hook.on = final_states_of(node); }},
                           {"pools", pools},
                           {"cwd", reader.into_path(hook.cwd)},
                           {"env", into_variables(reader, hook.env)},
                           {"timeout", into(hook.timeout, &parse_duration)},
                           {"retries", into(hook.retries, &retries_of)}});
  if (hook.run.empty()) throw std::invalid_argument(R"(needs run, like ["/usr/local/bin/page"])");
  if (hook.timeout == Duration::zero()) throw std::invalid_argument("a hook needs a timeout");
  return hook;
}

}  // namespace

ValueReader into_hooks(TomlReader& reader, Settings& settings) {
  return named_tables(reader, [&](const std::string& name, const toml::node& table) {
    if (settings.hooks.size() == kMostHooks) {
      throw std::invalid_argument(fmt::format("there can be at most {} hooks", kMostHooks));
    }
    settings.hooks.emplace(name, read_hook(reader, table));
  });
}

}  // namespace poold::config
