#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "store/error.h"

struct sqlite3;
struct sqlite3_stmt;

namespace poold::store {

class SqliteError : public StoreError {
 public:
  enum class Cause { kDamaged, kDiskFull, kWriteFailed, kOther };

  SqliteError(Cause why, const std::string& message) : StoreError(message), cause(why) {}

  Cause cause;
};

struct Blob {
  std::string_view bytes;
};

class Connection;

// One execution of a statement. Bound text must outlive it, and a column lasts until next().
class Query {
 public:
  Query(const Query&) = delete;
  ~Query();

  // Binds the next parameters, before the first next().
  template <class... Values>
  void bind_more(const Values&... values) {
    (bind(values), ...);
  }

  bool next();
  bool is_null(int column) const;
  std::int64_t integer(int column) const;
  std::string_view bytes(int column) const;

 private:
  friend class Connection;

  template <class... Values>
  Query(Connection& connection, sqlite3_stmt* statement, const Values&... values)
      : connection_(connection), statement_(statement) {
    bind_more(values...);
  }

  void bind(std::int64_t value);
  void bind(std::string_view text);
  void bind(Blob blob);
  template <class Value>
  void bind(const std::optional<Value>& value) {
    value ? bind(*value) : bind_null();
  }
  void bind_null();

  Connection& connection_;
  sqlite3_stmt* statement_;
  int bound_ = 0;
};

// A connection that keeps its statements prepared. For one thread at a time. Throws SqliteError.
// The first one locks the file against other processes.
class Connection {
 public:
  explicit Connection(std::filesystem::path file);
  ~Connection();

  // `sql` lives as long as the program, since its address identifies the statement.
  template <class... Values>
  Query query(const char* sql, const Values&... values) {
    return Query(*this, prepare(sql), values...);
  }

  template <class... Values>
  void run(const char* sql, const Values&... values) {
    query(sql, values...).next();
  }

  // The first column of the first row, or zero.
  template <class... Values>
  std::int64_t scalar(const char* sql, const Values&... values) {
    Query rows = query(sql, values...);
    return rows.next() ? rows.integer(0) : 0;
  }

  void run_script(const std::string& sql);

  const std::filesystem::path& file() const { return file_; }
  sqlite3* handle() const { return handle_.get(); }
  // Throws the error of the latest call on handle().
  [[noreturn]] void fail() const;

  template <class Body>
  void transaction(Body body) {
    run("BEGIN");
    try {
      body();
      run("COMMIT");
    } catch (...) {
      roll_back();
      throw;
    }
  }

 private:
  friend class Query;

  sqlite3_stmt* prepare(const char* sql);
  void roll_back();

  const std::filesystem::path file_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  std::map<const char*, sqlite3_stmt*> statements_;
};

}  // namespace poold::store
