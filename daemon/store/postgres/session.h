#pragma once

#include <functional>

#include "store/postgres/connection.h"
#include "store/postgres/epoch.h"

namespace poold::store::postgres {

// The epoch is over, and nothing more will be written in it.
class Fenced : public StoreError {
 public:
  using StoreError::StoreError;
};

// A leader's right to write, across any number of connections. It numbers the transactions, and
// finds out how one went whose reply was lost. For one thread. Throws StoreError or Fenced.
class Session {
 public:
  Session(Database database, Epoch epoch);

  // Reconnects if need be. Once it returns, no transaction is in doubt.
  Connection& connection();

  // Runs the statements as one transaction, in one round trip, and returns if that has committed.
  // Call connection() first. `on_outcome` is called once the outcome is known, which may be in a
  // later connection().
  void write(std::vector<Statement> statements, std::function<void(bool is_stored)> on_outcome);

  bool is_in_doubt() const { return on_outcome_ != nullptr; }

  // The number that the next write() will have.
  std::int64_t next_sequence() const { return sequence_.value_or(0) + 1; }

 private:
  void attach(Connection& connection);
  void conclude(bool is_stored);
  [[noreturn]] void give_up(const std::string& why);

  const Database database_;
  const Epoch epoch_;
  std::unique_ptr<Connection> connection_;
  std::optional<std::int64_t> sequence_;  // Of the latest commit, once connected.
  std::function<void(bool)> on_outcome_;
  std::string fenced_because_;
};

}  // namespace poold::store::postgres
