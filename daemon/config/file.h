#pragma once

#include "config/settings.h"

namespace poold::config {

// Reads a TOML file. Relative paths in it start at its folder. Throws std::invalid_argument with
// the file, line and key.
Settings read_file(const std::filesystem::path& file);

}  // namespace poold::config
