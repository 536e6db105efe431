#pragma once

#include "store/postgres/session.h"
#include "store/summary.h"

namespace poold::store::postgres {

// The writing half of Store, on PostgreSQL. For one thread.
class Writer {
 public:
  // Fills `summary` from the database, and keeps it up to date.
  Writer(const Database& database, Epoch epoch, Summary& summary);

  CommitResult commit(const Changes& changes);
  std::vector<Expired> expired(const Bounds& bounds, const std::function<bool(TaskId)>& is_in_use);
  void erase(std::span<const Expired> tasks);

 private:
  // A commit that was answered with kUnknown.
  struct Doubt {
    Changes changes;
    bool is_stored = false;  // Set when the session finds that it is.
  };

  void load_summary();
  bool settle(const Changes& changes);
  void write(const Changes& changes);
  void erase_most_output(std::span<const Expired> tasks);
  void on_outcome(const Changes& changes, bool is_stored);

  Session session_;
  Summary& summary_;
  std::optional<Doubt> doubt_;
  // No stored task ended before this. Pruning starts here, past the index entries of erased tasks,
  // which stay for as long as another client's snapshot can see them.
  std::int64_t earliest_end_ = INT64_MIN;
};

}  // namespace poold::store::postgres
