#include "store/schema.h"

#include <fcntl.h>
#include <fmt/format.h>

#include "common/posix.h"
#include "store/sqlite.h"

namespace poold::store {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kApplicationId = 0x706f6f6c;  // "pool"
constexpr std::int64_t kVersion = 1;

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
                  "PRAGMA application_id = {}; PRAGMA user_version = {}; {} COMMIT;",
                  kApplicationId, kVersion, kSchema));
  fs::rename(draft, file);
  check(fsync(open_file(file.parent_path(), O_RDONLY).get()), "cannot sync the state folder");
}

void verify(const fs::path& file) {
  const auto refuse = [&](const std::string& why) { throw StoreError(file.string() + " " + why); };
  if (fs::file_size(file) == 0) refuse("is damaged: it is empty");
  Connection database(file);
  if (database.scalar("PRAGMA application_id") != kApplicationId) refuse("is not a poold store");
  if (const auto version = database.scalar("PRAGMA user_version"); version != kVersion) {
    refuse(fmt::format("has format {}, from a newer poold; this one reads {}", version, kVersion));
  }
  Query findings = database.query("PRAGMA quick_check(1)");
  if (findings.next() && findings.bytes(0) != "ok") {
    refuse(fmt::format("is damaged: {}", findings.bytes(0)));
  }
}

}  // namespace

fs::path create_or_verify(const fs::path& state_dir) {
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
  try {
    verify(file);
  } catch (const StoreError& error) {
    throw StoreError(std::string(error.what()) +
                     ". It was left as found; use the version that wrote it, restore a backup, or "
                     "move the state folder away to start empty");
  }
  return file;
}

}  // namespace poold::store
