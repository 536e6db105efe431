#pragma once

#include <functional>
#include <span>

#include "store/ended_counts.h"
#include "store/request_filter.h"
#include "store/rows.h"
#include "store/write_connection.h"

namespace poold::store {

// The writing half of Store, on SQLite. For one thread.
class Writer {
 public:
  // Fills `requests` and `ended` from the database, and keeps them up to date.
  Writer(const std::filesystem::path& file, RequestFilter& requests, EndedCounts& ended);

  CommitResult commit(const Changes& changes);
  std::vector<Expired> expired(const Bounds& bounds, const std::function<bool(TaskId)>& is_in_use);
  void erase(std::span<const Expired> tasks);
  bool shrink();

 private:
  // What must be forgotten of a task once its erasure is committed.
  struct Erased {
    std::string pool;
    v1::TaskState state;
    std::uint64_t bytes;
    std::optional<RequestFilter::Key> request;
  };

  void probe();
  void insert(std::span<const TaskChange* const> tasks);
  void update(const TaskChange& change);
  void write_records(const Changes& changes);
  int attempts_with_files(TaskId id);
  std::optional<Erased> erase_one(TaskId id);
  void vacuum(int pages);

  WriteConnection database_;
  RequestFilter& requests_;
  EndedCounts& ended_;
  std::uint64_t ended_tasks_ = 0;
  std::uint64_t ended_bytes_ = 0;
};

}  // namespace poold::store
