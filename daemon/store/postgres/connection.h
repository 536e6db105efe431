#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "store/error.h"
#include "store/postgres/database.h"
#include "store/postgres/values.h"

struct pg_conn;

namespace poold::store::postgres {

// The server said no to a statement, and skipped those after it, such as COMMIT. After any other
// StoreError from a Connection, the transaction may have committed.
class Rejection : public StoreError {
 public:
  Rejection(const std::string& message, std::string code)
      : StoreError(message), sqlstate(std::move(code)) {}

  std::string sqlstate;
};

struct Statement {
  // `text` is a literal: a connection prepares it once, and knows it again by its address.
  template <class... Values>
  explicit Statement(const char* text, Values&&... values) : sql(text) {
    (parameters.push_back(to_parameter(std::forward<Values>(values))), ...);
  }

  const char* sql;
  std::vector<Parameter> parameters;
};

// A connection to the primary. Each call is one round trip, and gives up once the server has
// neither read nor answered for the time limit. For one thread at a time. Once it has thrown
// StoreError, it is closed.
class Connection {
 public:
  explicit Connection(const Database& database);
  Connection(const Connection&) = delete;

  // False if it has failed, or the server has hung up since the last call. It does not block.
  bool is_open() const;

  // It rises when a standby is promoted.
  std::uint32_t timeline() const { return timeline_; }

  // Returns the rows of the last statement.
  Rows run(std::span<const Statement> statements);

  template <class... Values>
  Rows query(const char* sql, Values&&... values) {
    const Statement statement(sql, std::forward<Values>(values)...);
    return run({&statement, 1});
  }

  // Any number of statements, without parameters.
  void run_script(const std::string& sql);

  void set_time_limit(std::chrono::milliseconds limit);

 private:
  void connect(const Database& database);
  int send(const Statement& statement);
  void require(int libpq_result);
  void flush();
  void await_result();
  void await_socket(bool has_unsent);
  std::optional<Rows> next_result(bool is_last);
  [[noreturn]] void fail(std::string_view why);

  const std::string name_;
  std::chrono::milliseconds time_limit_;
  bool is_unreplicated_ = false;  // A commit gave up waiting for its standby.
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> handle_;
  std::unordered_map<const char*, std::string> prepared_;  // Their names.
  std::uint32_t timeline_ = 0;
};

}  // namespace poold::store::postgres
