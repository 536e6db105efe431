#pragma once

#include "store/postgres/connection.h"
#include "store/rows.h"

// The SQL that changes tasks and records: a few statements for every few thousand rows.
namespace poold::store::postgres {

struct RowToDelete {
  TaskId id;
  std::vector<std::string> labels;
};

// `sequence` is the number of the commit that they will be part of. The rows of edited tasks are
// deleted and inserted anew.
std::vector<Statement> statements_to_commit(const Changes& changes,
                                            std::span<const RowToDelete> edited,
                                            std::int64_t sequence);
std::vector<Statement> statements_to_erase(std::span<const RowToDelete> tasks,
                                           std::int64_t sequence);

}  // namespace poold::store::postgres
