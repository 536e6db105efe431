#include "config/common_keys.h"

#include <fmt/format.h>

#include "common/text.h"

namespace poold::config {

ValueReader named_tables(TomlReader& reader, TomlReader::EntryReader read_one) {
  return [&reader, read_one = std::move(read_one)](const toml::node& tables) {
    reader.read_entries(tables, [&](const std::string& name, const toml::node& table) {
      if (!is_valid_name(name)) throw std::invalid_argument(fmt::format("a name is {}", kNameRule));
      read_one(name, table);
    });
  };
}

std::string pool_name(const std::string& name) {
  if (is_valid_name(name)) return name;
  throw std::invalid_argument(fmt::format("a pool's name is {}", kNameRule));
}

std::vector<std::string> argv_of(const toml::node& node) {
  std::vector<std::string> argv = list_of(node);
  if (argv.empty() || argv[0].empty()) throw std::invalid_argument("needs a program");
  return argv;
}

std::uint32_t retries_of(const std::string& text) {
  return static_cast<std::uint32_t>(parse_number(text, kMostRetries));
}

}  // namespace poold::config
