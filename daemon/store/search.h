#pragma once

#include "store/rows.h"
#include "store/sqlite.h"

namespace poold::store {

// The ids of the matching tasks, from the indexes alone. Each condition skips ahead to the id that
// the others have reached, so the search costs about what its rarest condition would.
std::vector<TaskId> search(Connection& database, const v1::TaskFilter& filter, Range range);

}  // namespace poold::store
