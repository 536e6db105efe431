#pragma once

#include "config/settings.h"
#include "config/toml_reader.h"

namespace poold::config {

// The file's [resources]. A count of GPUs is left without devices, for complete_node() to name.
ValueReader into_supplies(TomlReader& reader, NodeSettings& node);

// The key `resources` of a pool or a handler.
Amounts read_needs(TomlReader& reader, const toml::node& table);

}  // namespace poold::config
