#pragma once

#include "config/pool_rules.h"
#include "config/toml_reader.h"

// Values that several kinds of table have. These throw std::invalid_argument.
namespace poold::config {

// For tables like [pools.NAME].
ValueReader named_tables(TomlReader& reader, TomlReader::EntryReader read_one);

template <class Map>
ValueReader into_variables(TomlReader& reader, Map& variables) {
  return [&reader, &variables](const toml::node& table) {
    reader.read_entries(table, [&](const std::string& name, const toml::node& value) {
      validate_variable(name, variables[name] = text_of(value));
    });
  };
}

std::string pool_name(const std::string& name);
std::vector<std::string> argv_of(const toml::node& node);
std::uint32_t retries_of(const std::string& text);

}  // namespace poold::config
