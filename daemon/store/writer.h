#pragma once

#include <functional>
#include <span>

#include "store/rows.h"
#include "store/summary.h"
#include "store/write_connection.h"

namespace poold::store {

// The writing half of Store, on SQLite. For one thread.
class Writer {
 public:
  // Fills `summary` from the database, and keeps it up to date.
  Writer(const std::filesystem::path& file, Summary& summary);

  CommitResult commit(const Changes& changes);
  std::vector<Expired> expired(const Bounds& bounds, const std::function<bool(TaskId)>& is_in_use);
  void erase(std::span<const Expired> tasks);
  bool shrink();
  // For reading between its writes.
  Connection& connection() { return *database_; }

 private:
  using Erased = Summary::Erased;

  void probe();
  void insert(std::span<const TaskChange* const> tasks);
  void update(const TaskChange& change);
  void replace(const TaskChange& change);
  void erase_labels(TaskId id, std::string_view spec);
  void write_records(const Changes& changes);
  std::optional<Erased> erase_one(TaskId id);
  void vacuum(int pages);

  WriteConnection database_;
  Summary& summary_;
};

}  // namespace poold::store
