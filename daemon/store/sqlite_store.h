#pragma once

#include <filesystem>
#include <memory>

#include "store/store.h"

namespace poold::store {

// Opens the store in a state folder, making or migrating it first if need be. No other process can
// open it meanwhile. Throws StoreError, or std::system_error if the folder cannot be used.
std::unique_ptr<Store> open_sqlite(const std::filesystem::path& state_dir);

}  // namespace poold::store
