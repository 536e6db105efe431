#pragma once

#include <memory>

#include "store/sqlite.h"
#include "store/store.h"

namespace poold::store {

// Store::begin_copy(), on the connection that writes. SQLite then keeps the pages that it has
// copied up to date, so no snapshot has to stay open and keep the log from being emptied.
std::unique_ptr<Copy> begin_copy_of(Connection& source, const std::filesystem::path& folder);

}  // namespace poold::store
