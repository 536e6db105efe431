#include "store/sqlite_export.h"

#include <fcntl.h>
#include <fmt/format.h>

#include "common/cleanup.h"
#include "store/labels.h"
#include "store/schema.h"

namespace poold::store {
namespace {

constexpr std::size_t kTasksPerExport = 10'000;
constexpr std::size_t kBytesPerExport = 4 << 20;

// A shared lock, which needs no right to write. Without the file, no daemon is there.
Fd keep_daemons_from(const std::filesystem::path& lock_file) {
  if (!std::filesystem::exists(lock_file)) return {};
  Fd file = open_file(lock_file, O_RDONLY);
  struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
  if (fcntl(file.get(), F_OFD_SETLK, &lock) != 0) {
    throw StoreError(lock_file.parent_path().string() + " is in use; stop its daemon first");
  }
  return file;
}

std::filesystem::path make_temporary_folder() {
  std::string name = std::filesystem::temp_directory_path() / "poold-import-XXXXXX";
  check(mkdtemp(name.data()) != nullptr ? 0 : -1, "cannot make " + name);
  return name;
}

void copy_if_there(const std::filesystem::path& file, const std::filesystem::path& folder) {
  if (!std::filesystem::exists(file)) return;
  const std::filesystem::path copy = folder / file.filename();
  std::filesystem::copy_file(file, copy);
  std::filesystem::permissions(copy, std::filesystem::perms(0600));
}

}  // namespace

SqliteExport::SqliteExport(const std::filesystem::path& state_dir) {
  if (!std::filesystem::exists(state_dir / "poold.db")) {
    throw StoreError(state_dir.string() + " is not a state folder: it has no poold.db");
  }
  for (const char* name : {"poold.lock", "server.lock"}) {
    locks_.push_back(keep_daemons_from(state_dir / name));
  }
  const std::filesystem::path copy = make_temporary_folder();
  // The open connection needs no names, so from then on even a kill leaves nothing behind.
  const Cleanup removal([&copy] {
    std::error_code ignored;
    std::filesystem::remove_all(copy, ignored);
  });
  for (const char* name : {"poold.db", "poold.db-wal"}) copy_if_there(state_dir / name, copy);
  try {
    database_.emplace(prepare_database(copy, migrations()));
    database_->run_script("BEGIN; SELECT * FROM ids");
  } catch (const StoreError& error) {
    throw StoreError(fmt::format("cannot read a copy of {}: {}", state_dir.string(), error.what()));
  }
}

Changes SqliteExport::all_but_tasks() {
  Changes changes{.next_id = database_->scalar("SELECT next FROM ids")};
  for (Query rows = database_->query("SELECT kind, name, record FROM records"); rows.next();) {
    changes.records[{static_cast<RecordKind>(rows.integer(0)), std::string(rows.bytes(1))}] =
        rows.bytes(2);
  }
  return changes;
}

Changes SqliteExport::next_tasks() {
  Changes changes;
  Query rows = database_->query(
      "SELECT id, state, owner, submit_time, spec, progress, pool, request_id, end_time, bytes, "
      "retry_of, cancelled_by FROM tasks WHERE id > ? ORDER BY id LIMIT ?",
      last_id_, kTasksPerExport);
  for (std::size_t bytes = 0; bytes < kBytesPerExport && rows.next();) {
    TaskChange& task = changes.tasks.emplace_back(TaskChange{.is_new = true});
    task.row.id = last_id_ = rows.integer(0);
    task.row.state = static_cast<v1::TaskState>(rows.integer(1));
    task.row.owner = rows.integer(2);
    task.row.submit_time = rows.integer(3);
    task.row.spec = rows.bytes(4);
    task.row.progress = rows.bytes(5);
    task.pool = rows.bytes(6);
    task.request_id = rows.bytes(7);
    task.has_labels = !labels_in(task.row.spec).empty();
    task.end_time = rows.integer(8);
    task.bytes = rows.integer(9);
    task.retry_of = rows.integer(10);
    task.cancelled_by = rows.integer(11);
    bytes += task.row.spec.size() + task.row.progress.size();
  }
  return changes;
}

}  // namespace poold::store
