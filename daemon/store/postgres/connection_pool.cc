#include "store/postgres/connection_pool.h"

namespace poold::store::postgres {

ConnectionPool::Loan::Loan(ConnectionPool& pool) : pool_(pool) {
  if (!pool.turns_.try_acquire_for(pool.database_.time_limit())) {
    throw StoreError(pool.database_.name() + ": every connection is busy");
  }
  turn_ = Cleanup([&pool] { pool.turns_.release(); });
  connection_ = pool.take_connection();
}

ConnectionPool::Loan::~Loan() {
  if (std::uncaught_exceptions() > 0) return;  // It may be inside a transaction.
  const MutexLock lock(pool_.mutex_);
  pool_.idle_.push_back(std::move(connection_));
}

std::unique_ptr<Connection> ConnectionPool::take_connection() {
  for (const MutexLock lock(mutex_); !idle_.empty();) {
    std::unique_ptr<Connection> connection = std::move(idle_.back());
    idle_.pop_back();
    if (connection->is_open()) return connection;
  }
  auto connection = std::make_unique<Connection>(database_);
  if (connection->timeline() != timeline_) {
    throw StoreError(database_.name() + " is not on the timeline that this server leads");
  }
  return connection;
}

}  // namespace poold::store::postgres
