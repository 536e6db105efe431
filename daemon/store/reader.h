#pragma once

#include <mutex>

#include "store/rows.h"
#include "store/sqlite.h"

namespace poold::store {

// Reads what the Writer has committed, without ever holding it up. Thread-safe; every call may
// block on the disk and throw StoreError.
class Reader {
 public:
  explicit Reader(const std::filesystem::path& file) : database_(file) {}

  std::optional<TaskRow> task(TaskId id);
  // These two return zero if there is none.
  TaskId task_for_request(std::uint64_t owner, const std::string& request_id);
  TaskId latest_retry_of(TaskId id);
  std::vector<TaskId> cancelled_by(TaskId id);

  // From the one index that fits best, so the tasks may fail the rest of the filter.
  std::vector<TaskId> candidates(const v1::TaskFilter& filter, Range range);

  std::map<std::string, std::string> records(RecordKind kind);
  TaskId next_id();

 private:
  std::vector<std::string> pools_with_tasks();

  std::mutex mutex_;
  Connection database_;  // Guarded by mutex_.
};

}  // namespace poold::store
