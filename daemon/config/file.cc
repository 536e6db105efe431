#include "config/file.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <grp.h>
#include <pwd.h>
#include <toml++/toml.h>

#include <functional>
#include <set>

#include "api/pool_options.h"
#include "common/posix.h"
#include "common/text.h"
#include "config/address.h"
#include "config/pool_rules.h"

namespace poold::config {
namespace {

namespace fs = std::filesystem;
using Node = toml::node;
using Reader = std::function<void(const Node&)>;
using Keys = std::map<std::string, Reader>;

// A complaint that already says where it is.
struct LocatedError : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

// Values go through the same parsers as flags do.
std::string text_of(const Node& node) {
  if (const auto* number = node.as_integer()) return std::to_string(number->get());
  if (const auto* truth = node.as_boolean()) return truth->get() ? "true" : "false";
  if (!node.is_string())
    throw std::invalid_argument("expected a string, a whole number or a boolean");
  std::string text = node.as_string()->get();
  if (text.find('\0') != std::string::npos) throw std::invalid_argument("the value contains NUL");
  return text;
}

std::vector<std::string> list_of(const Node& node) {
  if (!node.is_array()) throw std::invalid_argument(R"(expected a list, like ["a", "b"])");
  std::vector<std::string> list;
  for (const Node& item : *node.as_array()) list.push_back(text_of(item));
  return list;
}

template <class Value, class Parse>
Reader into(Value& value, Parse parse) {
  return [&value, parse](const Node& node) { value = parse(text_of(node)); };
}

Reader count(std::uint64_t& value, std::uint64_t least = 0) {
  return into(value, [least](const std::string& text) {
    const std::uint64_t number = parse_number(text);
    if (number < least) throw std::invalid_argument(fmt::format("must be at least {}", least));
    return number;
  });
}

Reader size(std::uint64_t& value, std::uint64_t most = UINT64_MAX) {
  return into(value, [most](const std::string& text) {
    const std::uint64_t bytes = parse_size(text);
    if (bytes > most) throw std::invalid_argument("must be at most " + format_size(most));
    return bytes;
  });
}

class FileReader {
 public:
  explicit FileReader(const fs::path& file) : folder_(file.parent_path()) { settings_.file = file; }

  Settings read(const toml::table& root) {
    read_keys(root,
              {
                  {"state_dir", path(settings_.state_dir)},
                  {"listen", [this](const Node& node) { read_listen(node); }},
                  {"socket_group", into(settings_.socket_group, &existing_group)},
                  {"stop_grace", into(settings_.stop_grace, &parse_duration)},
                  {"kill_grace", into(settings_.kill_grace, &parse_duration)},
                  {"pools", named(&FileReader::read_pool)},
                  {"handlers", named(&FileReader::read_handler)},
                  {"tls", [this](const Node& node) { read_tls(node); }},
                  {"metrics", table({{"listen", into(settings_.metrics_listen, &tcp_address)}})},
                  {"retention", table(retention_keys(settings_.retention))},
                  {"limits", table(limit_keys(settings_.limits))},
              });
    // Last, since they depend on the limits.
    for (const auto& [name, line] : pool_lines_) {
      key_path_ = {"pools", name};
      at(line, [this, &pool = settings_.pools[name]] {
        validate(with_defaults(pool.config), settings_.limits);
      });
    }
    return settings_;
  }

 private:
  static std::string existing_group(const std::string& name) {
    if (getgrnam(name.c_str()) == nullptr) throw std::invalid_argument("no group is named " + name);
    return name;
  }

  static std::string usable_user(const std::string& name) {
    const passwd* user = getpwnam(name.c_str());
    if (user == nullptr) throw std::invalid_argument("no user is named " + name);
    if (geteuid() != 0 && geteuid() != user->pw_uid) {
      throw std::invalid_argument("only a daemon that runs as root can run commands as " + name);
    }
    return name;
  }

  static std::string tcp_address(const std::string& text) {
    parse_tcp_address(text);
    return text;
  }

  static Keys retention_keys(Retention& retention) {
    return {{"max_age", into(retention.max_age, &parse_duration)},
            {"max_tasks", count(retention.max_tasks)},
            {"max_bytes", size(retention.max_bytes)},
            {"max_memory_tasks", count(retention.max_memory_tasks)},
            {"max_memory_bytes", size(retention.max_memory_bytes)}};
  }

  static Keys limit_keys(Limits& limits) {
    // A payload and a result must fit in one row of the store, and a spec in one page of a list.
    return {{"max_payload_bytes", size(limits.max_payload_bytes, 256 << 20)},
            {"max_spec_bytes", size(limits.max_spec_bytes, 2 << 20)},
            {"max_output_bytes", size(limits.max_output_bytes)},
            {"max_unfinished_tasks", count(limits.max_unfinished_tasks, 1)},
            {"max_unfinished_bytes", size(limits.max_unfinished_bytes)},
            {"max_waiting_tasks", count(limits.max_waiting_tasks)},
            {"max_dependencies", count(limits.max_dependencies)},
            {"max_workers", count(limits.max_workers, 1)},
            {"max_caller_runs", count(limits.max_caller_runs)},
            {"max_pools", count(limits.max_pools, 1)},
            {"max_open_calls", count(limits.max_open_calls, 1)},
            {"max_keys", count(limits.max_keys)},
            {"max_shapes", count(limits.max_shapes)},
            {"max_nodes", count(limits.max_nodes)}};
  }

  void read_listen(const Node& node) {
    for (const std::string& address :
         node.is_string() ? std::vector{text_of(node)} : list_of(node)) {
      settings_.listen.push_back(normalise_listen_address(address, folder_));
    }
    if (settings_.listen.empty()) throw std::invalid_argument("needs at least one address");
  }

  void read_tls(const Node& node) {
    Tls& tls = settings_.tls;
    read_keys(node, {{"cert", path(tls.cert)},
                     {"key", path(tls.key)},
                     {"names", [&](const Node& names) { tls.names = list_of(names); }}});
    if (tls.cert.empty() != tls.key.empty()) throw std::invalid_argument("give both cert and key");
  }

  void read_pool(const std::string& name, const Node& node) {
    PoolSettings& pool = settings_.pools[name];
    pool_lines_[name] = node.source().begin.line;
    Keys keys{{"user", into(pool.user, &usable_user)},
              {"handlers_only", into(pool.handlers_only, &parse_bool)},
              {"env", [&](const Node& env) {
                 read_variables(env, *pool.config.mutable_env()->mutable_variables());
               }}};
    for (const PoolOption& option : pool_options()) {
      keys[std::string(option.key)] = [&](const Node& value) {
        option.set(pool.config, text_of(value));
      };
    }
    read_keys(node, keys);
  }

  void read_handler(const std::string& name, const Node& node) {
    if (is_built_in(name)) throw std::invalid_argument("that handler is built in");
    HandlerSettings& handler = settings_.handlers[name];
    handler.cwd = folder_;
    read_keys(node, {{"worker", [&](const Node& argv) { handler.worker = list_of(argv); }},
                     {"plugin", path(handler.plugin)},
                     {"idempotent", into(handler.idempotent, &parse_bool)},
                     {"cwd", path(handler.cwd)},
                     {"env", [&](const Node& env) { read_variables(env, handler.env); }},
                     {"max_tasks", count(handler.max_tasks)},
                     {"start_grace", into(handler.start_grace, &parse_duration)},
                     {"start_timeout", into(handler.start_timeout, &parse_duration)}});
    if (handler.worker.empty() == handler.plugin.empty()) {
      throw std::invalid_argument("give either worker or plugin");
    }
  }

  template <class Map>
  void read_variables(const Node& node, Map& variables) {
    for_each_entry(node, [&](const std::string& name, const Node& value) {
      validate_variable(name, variables[name] = text_of(value));
    });
  }

  Reader path(fs::path& value) const {
    return into(value, [this](const std::string& text) {
      if (text.empty()) throw std::invalid_argument("the path is empty");
      if (text.starts_with('~'))
        throw std::invalid_argument("~ is not expanded; write the whole path");
      return (folder_ / text).lexically_normal();
    });
  }

  Reader table(Keys keys) {
    return [this, keys = std::move(keys)](const Node& node) { read_keys(node, keys); };
  }

  Reader named(void (FileReader::*read_one)(const std::string&, const Node&)) {
    return [this, read_one](const Node& node) {
      for_each_entry(node, [&](const std::string& name, const Node& entry) {
        if (!is_valid_name(name))
          throw std::invalid_argument(fmt::format("a name is {}", kNameRule));
        (this->*read_one)(name, entry);
      });
    };
  }

  void read_keys(const Node& node, const Keys& keys) {
    std::set<std::string> seen;
    for_each_entry(node, [&](const std::string& key, const Node& value) {
      const auto known = keys.find(absl::AsciiStrToLower(key));
      if (known == keys.end()) {
        std::vector<std::string> names;
        for (const auto& [name, reader] : keys) names.push_back(name);
        throw std::invalid_argument(
            fmt::format("unknown key; here are {}", fmt::join(names, ", ")));
      }
      if (!seen.insert(known->first).second) throw std::invalid_argument("the key is given twice");
      known->second(value);
    });
  }

  void for_each_entry(const Node& node,
                      const std::function<void(const std::string&, const Node&)>& visit) {
    if (!node.is_table()) throw std::invalid_argument("expected a table");
    for (const auto& entry : *node.as_table()) {
      const std::string key(entry.first.str());
      key_path_.push_back(key);
      at(entry.second.source().begin.line, [&] { visit(key, entry.second); });
      key_path_.pop_back();
    }
  }

  void at(std::uint32_t line, const std::function<void()>& action) const {
    try {
      action();
    } catch (const LocatedError&) {
      throw;
    } catch (const std::invalid_argument& error) {
      throw LocatedError(fmt::format("{}:{}: {}: {}", settings_.file.string(), line,
                                     fmt::join(key_path_, "."), error.what()));
    }
  }

  const fs::path folder_;
  Settings settings_;
  std::vector<std::string> key_path_;
  std::map<std::string, std::uint32_t> pool_lines_;
};

}  // namespace

Settings read_file(const fs::path& file, std::optional<std::string> text) {
  try {
    if (!text) text = poold::read_file(file);
    Settings settings = FileReader(file).read(toml::parse(*text));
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
