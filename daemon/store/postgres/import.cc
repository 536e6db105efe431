#include "store/postgres/import.h"

#include "output/frames.h"
#include "store/expiry.h"
#include "store/postgres/archive.h"
#include "store/postgres/schema.h"
#include "store/postgres/statements.h"
#include "store/sqlite_export.h"

namespace poold::store::postgres {
namespace {

// For a statement, and for reading the next from a slow disk.
constexpr auto kLongestStepOfImport = std::chrono::minutes(10);

// The lock keeps servers from leading, and another import waiting, until the transaction ends.
void lock_empty_store(Connection& connection, const Database& database) {
  const Rows lease = connection.query("SELECT term FROM lease FOR UPDATE");
  const Rows contents =
      connection.query("SELECT EXISTS (SELECT FROM tasks) OR EXISTS (SELECT FROM records)");
  if (lease.front().integer(0) != 0 || contents.front().integer(0) != 0) {
    throw StoreError(database.name() +
                     " is not empty: a server has used it, or it holds an import. Use a new one");
  }
}

std::uint64_t import_output(Connection& connection, const std::filesystem::path& state_dir,
                            const TaskRow& task) {
  std::uint64_t bytes = 0;
  const std::uint32_t attempts = attempts_with_files(task.progress);
  for (std::uint32_t attempt = 1; attempt <= attempts; ++attempt) {
    const auto files = output::segments_in(output::folder_of(state_dir, task.id, attempt));
    for (const std::uint64_t start : files->starts()) {
      const std::string frames = files->frames(start);
      const Statement insert = statement_to_add({task.id, attempt, start, "", frames}, Epoch{});
      connection.run({&insert, 1});
      bytes += frames.size();
    }
  }
  return bytes;
}

}  // namespace

Imported import_state_folder(const Database& database, const std::filesystem::path& state_dir,
                             const RecordChanges& more_records) {
  SqliteExport source(state_dir);
  prepare_schema(database);
  Connection connection(database);
  connection.set_time_limit(kLongestStepOfImport);
  connection.run_script("BEGIN");
  lock_empty_store(connection, database);

  constexpr std::int64_t kNoCommitYet = 0;
  Changes changes = source.all_but_tasks();
  changes.records.insert(more_records.begin(), more_records.end());
  Imported imported;
  for (; !changes.empty(); changes = source.next_tasks()) {
    connection.run(statements_to_commit(changes, /*edited=*/{}, kNoCommitYet));
    imported.tasks += changes.tasks.size();
    for (const TaskChange& task : changes.tasks) {
      imported.output_bytes += import_output(connection, state_dir, task.row);
    }
  }
  connection.run_script("COMMIT");
  return imported;
}

}  // namespace poold::store::postgres
