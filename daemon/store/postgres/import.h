#pragma once

#include <filesystem>

#include "store/postgres/database.h"
#include "store/rows.h"

namespace poold::store::postgres {

struct Imported {
  std::uint64_t tasks = 0;
  std::uint64_t output_bytes = 0;  // Of the output that was in files.
};

// Copies a stopped daemon's tasks, output and records into an empty database, and adds
// `more_records`. It is one transaction, so a failure or a kill leaves the database empty. Nothing
// is written to the state folder. Throws std::runtime_error.
Imported import_state_folder(const Database& database, const std::filesystem::path& state_dir,
                             const RecordChanges& more_records = {});

}  // namespace poold::store::postgres
