#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "store/error.h"
#include "store/rows.h"

namespace poold::output {
class Archive;
}

namespace poold::store {

// A copy of a store in the making. For the writer thread, which must also destroy it.
class Copy {
 public:
  virtual ~Copy() = default;

  // Takes a few milliseconds, and returns whether there is more to do. Commits may come between
  // the steps: the copy holds the store as it is at the last.
  virtual bool step() = 0;
};

// The most that Store::tasks() reads beyond one task.
inline constexpr std::size_t kBytesPerRead = 4 << 20;

// Where tasks, pools and tokens outlast the server. Whatever may block may also throw StoreError,
// except commit().
class Store {
 public:
  virtual ~Store() = default;

  // ---- For one writer thread. These block. ----

  // Stores all of the changes or none. When space is short, new tasks are refused first.
  //
  // Empty changes are a probe: a real write that succeeds only if new tasks would be taken.
  virtual CommitResult commit(const Changes& changes) = 0;

  // The oldest of the ended tasks beyond the bounds, as many as erase() takes in a few
  // milliseconds. Empty when none is due. A task in use is passed over, and kept on top of the
  // bounds.
  virtual std::vector<Expired> expired(const Bounds& bounds,
                                       const std::function<bool(TaskId)>& is_in_use) = 0;

  // Works on a full disk too. If it throws, some of the tasks may be gone.
  virtual void erase(std::span<const Expired> tasks) = 0;

  // Gives a little free space back to the system, and returns whether there is more to do. It is
  // for quiet moments: a busy store reuses its free space.
  virtual bool shrink() = 0;

  // Makes a state folder with a copy of the store. Null if that is a job for the database's tools.
  virtual std::unique_ptr<Copy> begin_copy(const std::filesystem::path& /*folder*/) {
    return nullptr;
  }

  // ---- For any thread. These block, but neither on the writer nor on each other. ----

  virtual std::optional<TaskRow> task(TaskId id) = 0;
  // What task() gives for the first ids, of which there must be one: for as many as fit a read.
  virtual std::vector<std::optional<TaskRow>> tasks(std::span<const TaskId> ids) {
    return {task(ids.front())};
  }

  // The next page of waiting, queued and running tasks, by rising id. Empty at the end.
  virtual std::vector<TaskRow> unfinished(TaskId after) = 0;

  // These two return zero if there is none.
  virtual TaskId task_for_request(std::uint64_t owner, const std::string& request_id) = 0;
  virtual TaskId latest_retry_of(TaskId id) = 0;

  virtual std::vector<TaskId> cancelled_by(TaskId id) = 0;

  // The tasks in the range that have the filter's pool, state and labels as they are stored. Fewer
  // than the range's limit means that there are no more.
  virtual std::vector<TaskId> candidates(const v1::TaskFilter& filter, Range range) = 0;

  virtual std::map<std::string, std::string> records(RecordKind kind) = 0;

  // Above the id of every task ever stored, and no lower than the latest Changes::next_id.
  virtual TaskId next_id() = 0;

  // ---- For any thread. These answer from memory. ----

  // False means certainly not stored. It is true for a commit's tasks before commit() returns.
  virtual bool may_have_request(std::uint64_t owner, std::string_view request_id) const = 0;

  // The pool's ended tasks that are in the store now, by final state.
  virtual StateCounts ended_counts(const std::string& pool) const = 0;

  // Where it keeps the output of ended attempts, which erase() removes with their task. Null if
  // that stays in the state folder.
  virtual output::Archive* archive() { return nullptr; }
};

}  // namespace poold::store
