#include "store/postgres/roster.h"

#include <fmt/format.h>

namespace poold::store::postgres {
namespace {

// The first halves of the locks' keys. Servers of every release must agree on them.
constexpr std::int64_t kLocksOnFormats = 0x706f6f66;  // "poof"
constexpr std::int64_t kLocksOnNames = 0x706f6f6e;    // "poon"

}  // namespace

Roster::Roster(Database database, std::string name, std::int64_t format,
               std::chrono::milliseconds longest_silence)
    : database_(std::move(database)),
      name_(std::move(name)),
      format_(format),
      longest_silence_(longest_silence) {}

Connection& Roster::connection() {
  if (connection_ && connection_->is_open()) return *connection_;
  has_name_ = false;
  Connection& database = connection_.emplace(database_);
  database.run_script(fmt::format("SET idle_session_timeout = {}", longest_silence_.count()));
  database.query("SELECT FROM pg_advisory_lock_shared($1::int, $2::int)", kLocksOnFormats, format_);
  return database;
}

Roster::Company Roster::attend() {
  Connection& database = connection();
  if (!has_name_) {
    const Rows lock = database.query(
        "SELECT pg_try_advisory_lock($1::int, hashtext(encode($2, 'hex')))", kLocksOnNames, name_);
    has_name_ = lock.front().integer(0) != 0;
  }
  const Rows counts = database.query(
      "SELECT count(*), count(*) FILTER (WHERE objid::int8 < $2) FROM pg_locks "
      "WHERE locktype = 'advisory' AND classid::int8 = $1 AND pid <> pg_backend_pid() "
      "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
      kLocksOnFormats, format_);
  return {counts.front().integer(0), counts.front().integer(1), !has_name_};
}

// A restart of the database drops every entry, but not the lease.
bool Roster::must_wait_to_migrate() {
  Connection& database = connection();
  const Rows tables = database.query(
      "SELECT FROM pg_tables WHERE schemaname = 'poold' AND tablename = 'poold_format'");
  if (tables.empty() ||
      database.query("SELECT FROM poold_format WHERE version < $1", format_).empty()) {
    return false;
  }
  const bool is_led = !database.query("SELECT FROM lease WHERE expires > now()").empty();
  return is_led || attend().older > 0;
}

std::map<std::string, std::string> Roster::records(RecordKind kind) {
  std::map<std::string, std::string> records;
  for (const Row record : connection().query("SELECT name, record FROM records WHERE kind = $1",
                                             static_cast<int>(kind))) {
    records.emplace(record.bytes(0), record.bytes(1));
  }
  return records;
}

}  // namespace poold::store::postgres
