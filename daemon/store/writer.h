#pragma once

#include <functional>

#include "store/rows.h"
#include "store/sqlite.h"

namespace poold::store {

// Which ended tasks to keep: the latest, as many as meet all three bounds.
struct Bounds {
  std::int64_t ended_since = 0;
  std::uint64_t tasks = 0;
  std::uint64_t bytes = 0;
};

// The store's only writer. For one thread. Every call blocks, is atomic, and may throw StoreError.
class Writer {
 public:
  explicit Writer(const std::filesystem::path& file);

  // Returns once the changes are synced.
  void commit(const Changes& changes);

  // Up to `limit` of the tasks beyond the bounds, oldest first, passing over those in use.
  std::vector<TaskId> expired(const Bounds& bounds, std::size_t limit,
                              const std::function<bool(TaskId)>& is_in_use);
  void erase(const std::vector<TaskId>& ids);

  // Empties the write-ahead log into the database, which is when that file shrinks.
  void checkpoint();

 private:
  void insert(const TaskChange& change);

  Connection database_;
  v1::TaskSpec spec_;  // Reused from row to row.
  std::uint64_t ended_tasks_ = 0;
  std::uint64_t ended_bytes_ = 0;
};

}  // namespace poold::store
