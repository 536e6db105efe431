#pragma once

#include "service/tasks.h"

namespace poold::service {

// Counts the tasks that match a filter, in buckets, from the newest to the oldest. For a range of
// ids at a time it asks the engine, and then the index, so a task that ends in between is counted
// once. It reads only what the index cannot tell. Not thread-safe.
class TaskCounter {
 public:
  struct Parts {
    Driver& driver;
    store::Store& store;
    Tasks& tasks;
  };
  // Each bucket that it is given has its latest task.
  using Visit = std::function<void(const Bucket&)>;

  TaskCounter(Parts parts, Matcher& matcher, Buckets buckets);

  // Does a fair amount of work, and returns whether there is more. Blocks.
  bool count_some(const Visit& visit);

 private:
  // Counts the next range by reading each of its tasks.
  void read_range(const Visit& visit);
  // Counts the next range from the index. False, with nothing done, if the index cannot tell.
  bool count_range(const Visit& visit);
  // From `highest_` down to `lowest`, which it raises if there are too many. Returns the ids of the
  // durable tasks there, matching or not.
  std::vector<TaskId> count_in_memory(TaskId& lowest);
  // Of these ids, in descending order, those that the store's own indexes cannot rule out.
  std::vector<TaskId> narrowed(const std::vector<TaskId>& ids);
  // Calls `visit` with each id's place and its task, which is empty if it is gone.
  void read(std::span<const TaskId> ids, const std::function<void(std::size_t, Snapshot)>& visit);

  Parts parts_;
  Matcher& matcher_;
  const TaskIndex::Query query_;
  Buckets buckets_;
  TaskId highest_;  // Of the ids that are left. Zero at the end.
};

}  // namespace poold::service
