#include "store/postgres/schema.h"

#include <fmt/format.h>

#include <array>

#include "store/postgres/connection.h"

namespace poold::store::postgres {
namespace {

constexpr std::int64_t kSchemaLock = 0x706f6f6c64;  // "poold"
constexpr auto kLongestMigration = std::chrono::minutes(10);

// It never changes: a new store is made in this format and then migrated. The columns of tasks,
// labels and records mean what they do in ../schema.cc.
constexpr const char* kFormat1 = R"sql(
CREATE TABLE poold_format (version integer NOT NULL);
INSERT INTO poold_format VALUES (0);

CREATE TABLE tasks (
  id           bigint PRIMARY KEY,
  owner        bigint NOT NULL,
  submit_time  bigint NOT NULL,
  end_time     bigint,
  bytes        bigint,
  retry_of     bigint,
  cancelled_by bigint,
  state        integer NOT NULL,
  has_labels   boolean NOT NULL,
  pool         bytea NOT NULL,
  request_id   bytea,
  spec         bytea NOT NULL,
  progress     bytea NOT NULL
) WITH (autovacuum_vacuum_cost_limit = 2000);
-- Compression would hold up commits.
ALTER TABLE tasks ALTER spec SET STORAGE EXTERNAL, ALTER progress SET STORAGE EXTERNAL;
-- Every state is above zero. The condition keeps look-ups by id alone off this index.
CREATE INDEX tasks_by_state ON tasks (pool, state, id) WHERE state > 0;
CREATE INDEX tasks_by_request ON tasks (owner, request_id) WHERE request_id IS NOT NULL;
CREATE INDEX tasks_by_end ON tasks (end_time, id) WHERE end_time IS NOT NULL;
CREATE INDEX tasks_by_original ON tasks (retry_of) WHERE retry_of IS NOT NULL;
CREATE INDEX tasks_by_canceller ON tasks (cancelled_by) WHERE cancelled_by IS NOT NULL;

CREATE TABLE labels (
  label bytea NOT NULL,               -- SHA-256, as a label may be too long for an index
  task  bigint NOT NULL,
  PRIMARY KEY (label, task)
) WITH (autovacuum_vacuum_cost_limit = 2000);

CREATE TABLE records (
  kind   integer NOT NULL,
  name   bytea NOT NULL,
  record bytea NOT NULL,
  PRIMARY KEY (kind, name)
);
ALTER TABLE records ALTER record SET STORAGE EXTERNAL;

-- The segments of the logs that are too large for a task's row. See output/frames.h.
CREATE TABLE output (
  task    bigint NOT NULL,
  attempt bigint NOT NULL,
  start   bigint NOT NULL,            -- the offset of its first byte of output
  size    integer NOT NULL,           -- in bytes of output
  source  bytea NOT NULL,             -- tells the log from that of an earlier run of the attempt
  frames  bytea NOT NULL,
  PRIMARY KEY (task, attempt, start)
) WITH (autovacuum_vacuum_cost_limit = 2000);
ALTER TABLE output ALTER frames SET STORAGE EXTERNAL;

-- One row: who leads. It is apart from the fence, so that a renewal never waits for a commit.
CREATE TABLE lease (
  timeline      bigint NOT NULL,
  term          bigint NOT NULL,
  address       bytea,                -- null once released
  duration      interval NOT NULL,
  expires       timestamptz NOT NULL,
  synchronous   boolean NOT NULL,     -- whether commits waited for a standby, as of the last renewal
  seen_timeline bigint NOT NULL,      -- the latest on which anyone has asked for the lease
  promotion     integer NOT NULL      -- a Promotion, until a leader acknowledges it
);
INSERT INTO lease VALUES (0, 0, NULL, '0', '-infinity', false, 0, 0);

-- One row: who may write, and the number of the latest commit. A commit finds it by that number,
-- and so never walks the old versions that another client's snapshot keeps.
CREATE TABLE fence (
  sequence      bigint PRIMARY KEY,
  timeline      bigint NOT NULL,
  term          bigint NOT NULL,
  next_id       bigint NOT NULL,      -- no new task gets a lower id
  backend       integer,              -- the one connection that may write
  backend_start timestamptz
);
INSERT INTO fence VALUES (0, 0, 0, 1, NULL, NULL);

-- The first statement of every commit.
CREATE FUNCTION pass_fence(my_timeline bigint, my_term bigint, latest bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  UPDATE fence SET sequence = latest + 1
  WHERE sequence = latest AND timeline = my_timeline AND term = my_term
    AND backend = pg_backend_pid();
  IF FOUND THEN RETURN; END IF;
  IF EXISTS (SELECT FROM fence WHERE timeline = my_timeline AND term = my_term) THEN
    RAISE 'another connection has taken over the writing';
  END IF;
  RAISE 'another server leads' USING ERRCODE = 'PD001';
END $$;

-- A writer that was cut off or stopped in the middle of a commit still holds its locks.
CREATE FUNCTION disconnect_writer(of_term bigint) RETURNS void LANGUAGE sql AS $$
  SELECT pg_terminate_backend(a.pid) FROM fence f, pg_stat_activity a
  WHERE f.term = of_term AND a.pid = f.backend AND a.backend_start = f.backend_start
    AND a.usename = current_user
$$;
)sql";

// Zero if the schema is absent or empty.
std::int64_t format_of(Connection& connection, const Database& database) {
  const Rows tables = connection.query(
      "SELECT count(*), count(*) FILTER (WHERE relname = 'poold_format') "
      "FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = 'poold'");
  if (tables.front().integer(0) == 0) return 0;
  if (tables.front().integer(1) != 0) {
    const Rows format =
        connection.query("SELECT version FROM poold.poold_format WHERE version > 0");
    if (format.size() == 1) return format.front().integer(0);
  }
  throw StoreError(database.name() +
                   " has a schema \"poold\" that is not a poold store. It was left as found; use "
                   "another database");
}

}  // namespace

std::span<const char* const> migrations() {
  static constexpr std::array kLadder = {kFormat1};
  return kLadder;
}

void prepare_schema(const Database& database, std::span<const char* const> ladder) {
  Connection connection(database);
  connection.run_script("BEGIN");
  connection.query("SELECT pg_advisory_xact_lock($1)", kSchemaLock);
  const std::int64_t format = format_of(connection, database);
  if (format > std::ssize(ladder)) {
    throw StoreError(
        fmt::format("{} has format {}, from a newer poold; this one reads {}. It was left as found",
                    database.name(), format, ladder.size()));
  }
  if (format == std::ssize(ladder)) return;
  try {
    // IF NOT EXISTS would need the right to create one even if an administrator has made it.
    if (connection.query("SELECT FROM pg_namespace WHERE nspname = 'poold'").empty()) {
      connection.run_script("CREATE SCHEMA poold");
    }
    if (format > 0) connection.set_time_limit(kLongestMigration);
    for (const char* step : ladder.subspan(format)) connection.run_script(step);
    connection.query("UPDATE poold_format SET version = $1", std::ssize(ladder));
  } catch (const StoreError& error) {
    throw StoreError(format == 0 ? fmt::format("cannot make the store: {}", error.what())
                                 : fmt::format("cannot migrate the store from format {}, which it "
                                               "keeps: {}",
                                               format, error.what()));
  }
  connection.run_script("COMMIT");
}

}  // namespace poold::store::postgres
