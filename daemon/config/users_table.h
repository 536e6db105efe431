#pragma once

#include "config/settings.h"
#include "config/toml_reader.h"

// The file's [users].
namespace poold::config {

ValueReader into_users(TomlReader& reader, Users& users);

}  // namespace poold::config
