#pragma once

#include "config/settings.h"
#include "config/toml_reader.h"

namespace poold::config {

// The file's [launchers.NAME].
ValueReader into_launchers(TomlReader& reader, std::map<std::string, LauncherSettings>& launchers);

// For complete settings. Throws std::invalid_argument if their launchers' nodes could not join.
void check_launchers(const Settings& settings);

}  // namespace poold::config
