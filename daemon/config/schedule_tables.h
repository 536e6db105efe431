#pragma once

#include "config/settings.h"
#include "config/toml_reader.h"

// The file's [schedules.NAME].
namespace poold::config {

ValueReader into_schedules(TomlReader& reader, Settings& settings);

}  // namespace poold::config
