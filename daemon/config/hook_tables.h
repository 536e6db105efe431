#pragma once

#include "config/settings.h"
#include "config/toml_reader.h"

// The file's [hooks.NAME].
namespace poold::config {

ValueReader into_hooks(TomlReader& reader, Settings& settings);

}  // namespace poold::config
