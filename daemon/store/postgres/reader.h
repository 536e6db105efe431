#pragma once

#include "store/postgres/connection_pool.h"
#include "store/store.h"

namespace poold::store::postgres {

// The queries of Store, on PostgreSQL. Each call has a connection to itself. Thread-safe.
class Reader {
 public:
  explicit Reader(ConnectionPool& connections) : connections_(connections) {}

  std::optional<TaskRow> task(TaskId id);
  std::vector<std::optional<TaskRow>> tasks(std::span<const TaskId> ids);
  std::vector<TaskRow> unfinished(TaskId after);
  TaskId task_for_request(std::uint64_t owner, const std::string& request_id);
  TaskId latest_retry_of(TaskId id);
  std::vector<TaskId> cancelled_by(TaskId id);
  std::vector<TaskId> candidates(const v1::TaskFilter& filter, Range range);
  std::map<std::string, std::string> records(RecordKind kind);
  TaskId next_id();

 private:
  using Loan = ConnectionPool::Loan;

  ConnectionPool& connections_;
};

}  // namespace poold::store::postgres
