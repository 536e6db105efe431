#pragma once

#include <functional>

#include "store/rows.h"

namespace poold::store {

// A store's indexes, as search() reads them.
class Indexes {
 public:
  // The tasks of a pool in a state; with no state, those with a label; with neither, all tasks.
  struct Key {
    std::string name;
    int state = 0;
  };
  // How far to read ahead, and for how long to keep a snapshot. It depends on what a read costs.
  struct Pace {
    std::size_t smallest_batch;
    std::size_t largest_batch;
    int steps_per_snapshot;
  };

  explicit Indexes(Pace chosen) : pace(chosen) {}
  virtual ~Indexes() = default;

  virtual void in_snapshot(const std::function<void()>& body) = 0;

  // Appends the first `limit` ids under the key, starting at `from`, to an empty vector.
  virtual void read(const Key& key, std::int64_t from, bool falling, std::size_t limit,
                    std::vector<std::int64_t>& ids) = 0;

  // The first pool by name, after this one, that has tasks.
  virtual std::optional<std::string> pool_after(const std::string& pool) = 0;

  const Pace pace;
};

// The ids of the matching tasks, from the indexes alone. Each condition skips ahead to the id that
// the others have reached, so the search costs about what its rarest condition would.
std::vector<TaskId> search(Indexes& indexes, const v1::TaskFilter& filter, Range range);

// Matches the waiting, queued and running tasks.
v1::TaskFilter unfinished_filter();

}  // namespace poold::store
