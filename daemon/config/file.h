#pragma once

#include <optional>

#include "config/settings.h"

namespace poold::config {

// Reads a TOML file. Relative paths in it start at its folder. Throws std::invalid_argument with
// the file, line and key. `text`, if given, stands for what the file holds.
Settings read_file(const std::filesystem::path& file, std::optional<std::string> text = {});

}  // namespace poold::config
