#pragma once

#include <optional>
#include <variant>

#include "config/settings.h"

namespace poold::config {

inline constexpr int kBadUsageStatus = 2;

struct CommandLine {
  std::filesystem::path file;
  std::filesystem::path state_dir;
  std::vector<std::string> listen;
  v1::PoolConfig default_pool;
  std::map<std::string, std::vector<std::string>> node_flags;  // By the key of their NodeOption.
  bool check_only = false;
  std::optional<std::filesystem::path> import_from;

  // The file as it is now, or with `text` in it, under these flags. Throws std::invalid_argument.
  Settings load(const std::optional<std::string>& text = {}) const;
};

// Gives an exit status instead when it has printed help, the version or a usage error.
std::variant<CommandLine, int> parse_command_line(int argc, const char* const* argv);

}  // namespace poold::config
