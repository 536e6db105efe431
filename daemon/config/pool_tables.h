#pragma once

#include "config/settings.h"
#include "config/toml_reader.h"

// The file's [pools.NAME] and [handlers.NAME].
namespace poold::config {

ValueReader into_pools(TomlReader& reader, Settings& settings);
ValueReader into_handlers(TomlReader& reader, Settings& settings);

}  // namespace poold::config
