#pragma once

#include <span>

#include "store/postgres/database.h"

namespace poold::store::postgres {

// SQL scripts. The first makes format 1 in an empty schema, and each later one the next format.
std::span<const char* const> migrations();

// Makes or migrates the schema "poold", in one transaction. Any number of servers may call this at
// once. Throws StoreError, and then leaves the schema as it was.
void prepare_schema(const Database& database, std::span<const char* const> ladder = migrations());

}  // namespace poold::store::postgres
