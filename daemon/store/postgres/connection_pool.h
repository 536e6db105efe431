#pragma once

#include <semaphore>

#include "common/cleanup.h"
#include "common/mutex.h"
#include "store/postgres/connection.h"

namespace poold::store::postgres {

// Connections for all but commits, made when first needed. Thread-safe.
class ConnectionPool {
 public:
  // Takes a connection, and gives it back at the end. Throws StoreError.
  class Loan {
   public:
    explicit Loan(ConnectionPool& pool);
    Loan(const Loan&) = delete;
    ~Loan();

    Connection& operator*() { return *connection_; }
    Connection* operator->() { return connection_.get(); }

   private:
    ConnectionPool& pool_;
    Cleanup turn_;
    std::unique_ptr<Connection> connection_;
  };

  // It connects only to this timeline: another has other tasks under the same ids.
  ConnectionPool(Database database, std::uint32_t timeline)
      : database_(std::move(database)), timeline_(timeline) {}

  const Database& database() const { return database_; }

 private:
  // PostgreSQL allows a hundred by default, for all of its clients. Further loans wait their turn.
  static constexpr int kMostConnections = 16;

  std::unique_ptr<Connection> take_connection();

  const Database database_;
  const std::uint32_t timeline_;
  std::counting_semaphore<kMostConnections> turns_{kMostConnections};
  Mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace poold::store::postgres
