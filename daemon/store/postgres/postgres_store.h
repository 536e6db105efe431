#pragma once

#include <memory>

#include "store/postgres/database.h"
#include "store/postgres/epoch.h"
#include "store/store.h"

namespace poold::store::postgres {

// Opens the store for the leader of an epoch, which Election::acquire() gave. It reconnects by
// itself. Once the epoch is over, every commit is fenced. Throws StoreError.
std::unique_ptr<Store> open_store(const Database& database, Epoch epoch);

}  // namespace poold::store::postgres
