#pragma once

#include "service/tasks.h"

namespace poold::service {

// Counts the tasks that match a filter, in lots, from the newest to the oldest. For a stretch of
// ids at a time it asks the engine, and then the index, so a task that ends in between is counted
// once. It reads only what the index cannot tell. Not thread-safe.
class Census {
 public:
  struct Parts {
    Driver& driver;
    store::Store& store;
    Tasks& tasks;
  };
  // Each lot that it is given has its latest task.
  using Visit = std::function<void(const Lot&)>;

  Census(Parts parts, Matcher& matcher, Lots lots);

  // Does a fair amount of work, and returns whether there is more. Blocks.
  bool take_some(const Visit& visit);

 private:
  void read_stretch(const Visit& visit);
  // False, with nothing done, if the index has yet to load it.
  bool count_stretch(const Visit& visit);
  // From `highest_` down to `lowest`, which it raises if there are too many. Returns the ids of the
  // durable tasks there, matching or not.
  std::vector<TaskId> count_in_memory(TaskId& lowest);
  // Of these falling ids, those that the store's own indexes cannot rule out.
  std::vector<TaskId> narrowed(const std::vector<TaskId>& ids);
  // Calls `visit` with each id's place and its task, which is empty if it is gone.
  void read(std::span<const TaskId> ids, const std::function<void(std::size_t, Snapshot)>& visit);

  Parts parts_;
  Matcher& matcher_;
  const TaskIndex::Query query_;
  Lots lots_;
  TaskId highest_;  // Of the ids that are left. Zero at the end.
};

}  // namespace poold::service
