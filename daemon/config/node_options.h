#pragma once

#include <span>

#include "config/settings.h"
#include "config/toml_reader.h"

// The settings that describe this machine as a node, and the fleet that it serves or leads.
namespace poold::config {

// One of them, as a flag and as a key of the file.
struct NodeOption {
  enum class Kind { kText, kSwitch, kPath, kList, kPairs };
  using Values = std::vector<std::string>;

  std::string_view key;
  Kind kind;
  std::string_view value_name;
  std::string_view help;
  // Replaces what was set before. Only kList and kPairs get other than one value, and a path is
  // absolute. Throws std::invalid_argument.
  void (*set)(Settings& settings, const Values& values);

  std::string flag() const;
};

std::span<const NodeOption> node_options();

// What the file gives for such an option.
NodeOption::Values values_of(TomlReader& reader, NodeOption::Kind kind, const toml::node& node);

// Throws std::invalid_argument if the settings mix a server's with a node's. Call it before the
// defaults are filled in.
void check_role(const Settings& settings);

}  // namespace poold::config
