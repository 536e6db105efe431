#pragma once

#include <semaphore>

#include "common/mutex.h"
#include "store/postgres/connection.h"
#include "store/rows.h"

namespace poold::store::postgres {

// The queries of Store, on PostgreSQL. Each call has a connection to itself. Thread-safe.
class Reader {
 public:
  // It reads only on this timeline: another has other tasks under the same ids.
  Reader(Database database, std::uint32_t timeline);

  std::optional<TaskRow> task(TaskId id);
  std::vector<TaskRow> unfinished(TaskId after);
  TaskId task_for_request(std::uint64_t owner, const std::string& request_id);
  TaskId latest_retry_of(TaskId id);
  std::vector<TaskId> cancelled_by(TaskId id);
  std::vector<TaskId> candidates(const v1::TaskFilter& filter, Range range);
  std::map<std::string, std::string> records(RecordKind kind);
  TaskId next_id();

 private:
  class Loan;

  // PostgreSQL allows a hundred by default, for all of its clients. Further calls wait their turn.
  static constexpr int kMostConnections = 16;

  std::unique_ptr<Connection> take_connection();

  const Database database_;
  const std::uint32_t timeline_;
  std::counting_semaphore<kMostConnections> turns_{kMostConnections};
  Mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace poold::store::postgres
