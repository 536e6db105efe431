#include "store/schema.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>

#include "common/posix.h"

namespace poold::store {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kApplicationId = 0x706f6f6c;  // "pool"

// Format 1. It never changes: a new store is made in this format and then migrated.
constexpr const char* kSchema = R"sql(
CREATE TABLE tasks (
  id           INTEGER PRIMARY KEY,
  pool         TEXT NOT NULL,
  state        INTEGER NOT NULL,  -- poold.v1.TaskState
  owner        INTEGER NOT NULL,  -- 0 for the Unix socket, else poold.stored.Token.owner
  request_id   TEXT,
  submit_time  INTEGER NOT NULL,
  end_time     INTEGER,
  bytes        INTEGER,           -- what an ended task counts against retention
  retry_of     INTEGER,
  cancelled_by INTEGER,
  spec         BLOB NOT NULL,     -- poold.v1.TaskSpec
  progress     BLOB NOT NULL      -- poold.stored.Progress
);
CREATE INDEX tasks_by_state ON tasks (pool, state);
CREATE INDEX tasks_by_request ON tasks (owner, request_id) WHERE request_id IS NOT NULL;
CREATE INDEX tasks_by_end ON tasks (end_time, id, bytes) WHERE end_time IS NOT NULL;
CREATE INDEX tasks_by_original ON tasks (retry_of) WHERE retry_of IS NOT NULL;
CREATE INDEX tasks_by_canceller ON tasks (cancelled_by) WHERE cancelled_by IS NOT NULL;

CREATE TABLE labels (
  label TEXT NOT NULL,            -- KEY=VALUE
  task  INTEGER NOT NULL,
  PRIMARY KEY (label, task)
) WITHOUT ROWID;

CREATE TABLE records (
  kind   INTEGER NOT NULL,        -- 1: poold.stored.Pool, 2: poold.stored.Token
  name   TEXT NOT NULL,
  record BLOB NOT NULL,
  PRIMARY KEY (kind, name)
);

CREATE TABLE ids (next INTEGER NOT NULL);  -- no new task gets a lower id
INSERT INTO ids VALUES (1);
)sql";

// The file appears whole or not at all, so an empty one can only mean damage.
void create(const fs::path& file) {
  const fs::path draft = file.string() + ".new";
  write_file(draft, "");
  Connection(draft).run_script(
      fmt::format("PRAGMA journal_mode = OFF; PRAGMA auto_vacuum = INCREMENTAL; BEGIN;"
                  "PRAGMA application_id = {}; PRAGMA user_version = 1; {} COMMIT;",
                  kApplicationId, kSchema));
  fs::rename(draft, file);
  check(fsync(open_file(file.parent_path(), O_RDONLY).get()), "cannot sync the state folder");
}

[[noreturn]] void refuse_store(const std::string& why) {
  throw StoreError(why +
                   ". It was left as found; use the version that wrote it, restore a backup, or "
                   "move the state folder away to start empty");
}

// Returns the store's format.
std::int64_t verify(Connection& database, std::int64_t newest) try {
  const std::string name = database.file();
  if (database.scalar("PRAGMA application_id") != kApplicationId) {
    refuse_store(name + " is not a poold store");
  }
  const std::int64_t format = database.scalar("PRAGMA user_version");
  if (format < 1) refuse_store(fmt::format("{} is damaged: its format is {}", name, format));
  if (format > newest) {
    refuse_store(fmt::format("{} has format {}, from a newer poold; this one reads {}", name,
                             format, newest));
  }
  Query findings = database.query("PRAGMA quick_check(1)");
  if (findings.next() && findings.bytes(0) != "ok") {
    refuse_store(fmt::format("{} is damaged: {}", name, findings.bytes(0)));
  }
  return format;
} catch (const SqliteError& error) {
  // Any other error is the machine's trouble, and no reason to give the store up.
  if (error.cause == SqliteError::Cause::kDamaged) refuse_store(error.what());
  throw;
}

// In one transaction, so that after a failure the previous release can still open the store.
void migrate(Connection& database, std::int64_t from, std::span<const Migration> steps) try {
  database.transaction([&] {
    for (const Migration& step : steps) {
      if (step) step(database);
    }
    database.run_script(fmt::format("PRAGMA user_version = {}", from + std::ssize(steps)));
  });
} catch (const std::exception& error) {
  throw StoreError(fmt::format("cannot migrate {} from format {}, which it keeps: {}",
                               database.file().string(), from, error.what()));
}

}  // namespace

std::span<const Migration> migrations() {
  static const std::vector<Migration> kLadder = {
      // To format 2. Release 1.0 would ignore holds and expiry, and take a node for an admin.
      nullptr,
  };
  return kLadder;
}

fs::path prepare_database(const fs::path& state_dir, std::span<const Migration> ladder) {
  fs::path file = state_dir / "poold.db";
  if (!fs::exists(file)) {
    std::error_code absent;
    if (fs::file_size(file.string() + "-wal", absent) > 0 && !absent) {
      throw StoreError(
          fmt::format("{0} is missing, but {0}-wal is there; restore the one or remove the other",
                      file.string()));
    }
    create(file);
  }
  if (fs::file_size(file) == 0) refuse_store(file.string() + " is damaged: it is empty");
  Connection database(file);
  const std::int64_t newest = 1 + std::ssize(ladder);
  const std::int64_t format = verify(database, newest);
  const std::span<const Migration> steps = ladder.subspan(format - 1);
  if (std::ranges::any_of(steps, [](const Migration& step) { return step != nullptr; })) {
    migrate(database, format, steps);
  }
  return file;
}

}  // namespace poold::store
