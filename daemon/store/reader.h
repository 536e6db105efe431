#pragma once

#include <list>
#include <mutex>

#include "store/sqlite.h"
#include "store/store.h"

namespace poold::store {

// The queries of Store, on SQLite. Each call has a connection to itself, so none waits for another
// or for the Writer. Thread-safe.
class Reader {
 public:
  explicit Reader(std::filesystem::path file);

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
  class Loan;

  const std::filesystem::path file_;
  std::mutex mutex_;
  std::list<Connection> idle_;  // Guarded by mutex_. The latest used is first.
};

}  // namespace poold::store
