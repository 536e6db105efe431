#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "poold/v1/task.pb.h"

namespace poold::store {

using TaskId = std::uint64_t;

struct TaskRow {
  TaskId id = 0;
  v1::TaskState state = v1::TASK_STATE_UNSPECIFIED;
  std::uint64_t owner = 0;
  std::int64_t submit_time = 0;
  std::string spec;      // A v1::TaskSpec.
  std::string progress;  // A stored::Progress.
};

struct TaskChange {
  TaskRow row;  // With its spec only if the task is new or edited.
  bool is_new = false;
  bool is_edited = false;  // It is stored with another spec, and perhaps in another pool.
  std::string pool;
  // These two count only along with the spec, which is searched for labels only if it has some.
  std::string request_id;
  bool has_labels = false;
  // Zero where they do not apply. A task is written with an end time only once.
  std::int64_t end_time = 0;
  std::uint64_t bytes = 0;
  TaskId retry_of = 0;
  TaskId cancelled_by = 0;
};

enum class RecordKind {
  kPool = 1,
  kToken = 2,
  kKey = 3,
  kNode = 4,
  kFleet = 7,
  kAllocation = 8,
  kSchedule = 9,
  kHookDelivery = 10,
  kActivity = 11
};

// An absent value deletes the record.
using RecordChanges = std::map<std::pair<RecordKind, std::string>, std::optional<std::string>>;

struct Changes {
  bool empty() const { return tasks.empty() && records.empty() && !next_id; }

  std::vector<TaskChange> tasks;
  RecordChanges records;
  std::optional<TaskId> next_id;
};

struct CommitResult {
  enum class Outcome {
    kCommitted,  // The changes survive a power cut.
    kRefused,    // None of them is stored, and no crash brings them back.
    kUnknown,    // A crash may keep all or none. Commit the same changes again to learn more.
    kFenced,     // Another server has taken the store over.
  };
  Outcome outcome = Outcome::kCommitted;
  std::string reason;  // Unless committed.
};

// Which ended tasks to keep: the latest, as many as meet all three bounds.
struct Bounds {
  std::int64_t ended_since = 0;
  std::uint64_t tasks = 0;
  std::uint64_t bytes = 0;
};

struct Expired {
  TaskId id = 0;
  int attempts_with_files = 0;  // The number of its attempts if any has output files, else zero.
};

using StateCounts = std::array<std::uint64_t, v1::TaskState_ARRAYSIZE>;

// Leaps over ids that cannot match. It gives the first that may, from this one on, or else zero.
using Skip = std::function<TaskId(TaskId)>;

// A stretch of ids that starts just past `after`.
struct Range {
  TaskId after = 0;  // Zero starts at the first in either direction.
  bool falling = false;
  std::size_t limit = 0;
  Skip skip{};  // It goes in the same direction, and may be empty.

  // Sorts `ids` in this direction and keeps the first `limit`.
  void cut(std::vector<TaskId>& ids) const {
    std::sort(ids.begin(), ids.end(),
              [this](TaskId a, TaskId b) { return falling ? b < a : a < b; });
    ids.resize(std::min(ids.size(), limit));
  }
};

// How a label is spelled in the index.
inline std::string label_text(const std::string& key, const std::string& value) {
  return key + "=" + value;
}

}  // namespace poold::store
