#pragma once

#include <gtest/gtest.h>

#include "store/store.h"

// Short ways to write the changes that an engine would commit.
namespace poold::store::test {

using Outcome = CommitResult::Outcome;

inline constexpr Bounds kKeepAll = {0, UINT64_MAX, UINT64_MAX};
inline constexpr Bounds kKeepNone = {0, 0, 0};

inline bool never_in_use(TaskId /*id*/) { return false; }

struct NewTask {
  TaskId id;
  std::string pool = "default";
  std::uint64_t owner = 0;
  std::string request_id;
  std::map<std::string, std::string> labels;
  std::size_t payload_bytes = 0;
};

inline TaskChange queued(const NewTask& task) {
  v1::TaskSpec spec;
  spec.set_pool(task.pool);
  spec.set_request_id(task.request_id);
  spec.set_priority(-3);
  spec.mutable_labels()->insert(task.labels.begin(), task.labels.end());
  spec.mutable_call()->set_payload(std::string(task.payload_bytes, 'x'));
  return {.row = {task.id, v1::TASK_STATE_QUEUED, task.owner, 1000, spec.SerializeAsString()},
          .is_new = true,
          .pool = task.pool,
          .request_id = task.request_id,
          .has_labels = !task.labels.empty()};
}

// The same task in another state. If that is final, its end time is its id.
inline TaskChange in_state(TaskChange change, v1::TaskState state) {
  change.row.state = state;
  if (state > v1::TASK_STATE_RUNNING) {
    change.end_time = static_cast<std::int64_t>(change.row.id);
    change.bytes = change.row.spec.size();
  }
  return change;
}

inline TaskChange succeeded(const NewTask& task) {
  return in_state(queued(task), v1::TASK_STATE_SUCCEEDED);
}

// For a task that is stored already.
inline TaskChange moved_to(v1::TaskState state, const NewTask& task) {
  TaskChange change = in_state(queued(task), state);
  change.is_new = false;
  change.row.spec.clear();
  return change;
}

inline void commit(Store& store, const Changes& changes) {
  const CommitResult result = store.commit(changes);
  ASSERT_EQ(result.outcome, Outcome::kCommitted) << result.reason;
}

// Commits make(id) for each id from `first` to `last`.
template <class Make>
void commit_each(Store& store, TaskId first, TaskId last, Make make) {
  Changes changes;
  for (TaskId id = first; id <= last; ++id) changes.tasks.push_back(make(id));
  commit(store, changes);
}

inline void prune(Store& store, const Bounds& bounds) {
  for (std::vector<Expired> slice; !(slice = store.expired(bounds, never_in_use)).empty();) {
    store.erase(slice);
  }
}

template <class Rows>
std::vector<TaskId> ids_of(const Rows& rows) {
  std::vector<TaskId> ids;
  ids.reserve(rows.size());
  for (const auto& row : rows) ids.push_back(row.id);
  return ids;
}

inline std::vector<TaskId> all_ids(Store& store) {
  return store.candidates({}, {.limit = SIZE_MAX});
}

}  // namespace poold::store::test
