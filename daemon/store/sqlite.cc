#include "store/sqlite.h"

#include <fmt/format.h>
#include <sqlite3.h>

#include <cstring>

#include "store/sqlite_vfs.h"

namespace poold::store {

Query::~Query() {
  sqlite3_reset(statement_);
  sqlite3_clear_bindings(statement_);
}

bool Query::next() {
  const int result = sqlite3_step(statement_);
  if (result != SQLITE_ROW && result != SQLITE_DONE) connection_.fail();
  return result == SQLITE_ROW;
}

bool Query::is_null(int column) const {
  return sqlite3_column_type(statement_, column) == SQLITE_NULL;
}

std::int64_t Query::integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::string_view Query::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

void Query::bind(std::int64_t value) { sqlite3_bind_int64(statement_, ++bound_, value); }

// A null pointer would bind NULL.
void Query::bind(std::string_view text) {
  sqlite3_bind_text64(statement_, ++bound_, text.empty() ? "" : text.data(), text.size(),
                      SQLITE_STATIC, SQLITE_UTF8);
}

void Query::bind(Blob blob) {
  sqlite3_bind_blob64(statement_, ++bound_, blob.bytes.empty() ? "" : blob.bytes.data(),
                      blob.bytes.size(), SQLITE_STATIC);
}

void Query::bind_null() { sqlite3_bind_null(statement_, ++bound_); }

Connection::Connection(std::filesystem::path file)
    : file_(std::move(file)), handle_(nullptr, &sqlite3_close) {
  // The statistics put a global lock around every allocation.
  static const int kConfigured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  std::ignore = kConfigured;

  sqlite3* handle = nullptr;
  const int result = sqlite3_open_v2(file_.c_str(), &handle,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, sqlite_vfs());
  handle_.reset(handle);
  if (result != SQLITE_OK) fail();
  // So that looking at a store and refusing it writes nothing.
  sqlite3_db_config(handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  sqlite3_busy_timeout(handle, 1000);
}

Connection::~Connection() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
}

void Connection::run_script(const std::string& sql) {
  if (sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) fail();
}

sqlite3_stmt* Connection::prepare(const char* sql) {
  sqlite3_stmt*& statement = statements_[sql];
  if (statement == nullptr && sqlite3_prepare_v3(handle_.get(), sql, -1, SQLITE_PREPARE_PERSISTENT,
                                                 &statement, nullptr) != SQLITE_OK) {
    fail();
  }
  return statement;
}

// Some errors have rolled back already, which makes this fail harmlessly.
void Connection::roll_back() { sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr); }

void Connection::fail() const {
  using enum SqliteError::Cause;
  // sqlite3_system_errno() misses the errors of a commit.
  const int system_error = errno;
  const int code = sqlite3_errcode(handle());
  std::string message = sqlite3_errmsg(handle());
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) {
    throw SqliteError(kDamaged, fmt::format("{} is damaged: {}", file_.string(), message));
  }
  if (code == SQLITE_IOERR || code == SQLITE_CANTOPEN) {
    message += fmt::format(" ({})", std::strerror(system_error));
  }
  SqliteError::Cause cause = code == SQLITE_FULL ? kDiskFull : kOther;
  if (sqlite3_extended_errcode(handle()) == SQLITE_IOERR_WRITE) {
    cause = system_error == EDQUOT ? kDiskFull : kWriteFailed;
  }
  throw SqliteError(cause, fmt::format("{}: {}", file_.string(), message));
}

}  // namespace poold::store
