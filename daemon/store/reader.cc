#include "store/reader.h"

#include <algorithm>

namespace poold::store {
namespace {

void collect(Query&& rows, std::vector<TaskId>& ids) {
  while (rows.next()) ids.push_back(rows.integer(0));
}

}  // namespace

std::optional<TaskRow> Reader::task(TaskId id) {
  const std::lock_guard lock(mutex_);
  Query row = database_.query(
      "SELECT state, owner, submit_time, spec, progress FROM tasks WHERE id = ?", id);
  if (!row.next()) return std::nullopt;
  return TaskRow{id,
                 static_cast<v1::TaskState>(row.integer(0)),
                 static_cast<std::uint64_t>(row.integer(1)),
                 row.integer(2),
                 std::string(row.bytes(3)),
                 std::string(row.bytes(4))};
}

TaskId Reader::task_for_request(std::uint64_t owner, const std::string& request_id) {
  const std::lock_guard lock(mutex_);
  return database_.scalar("SELECT id FROM tasks WHERE owner = ? AND request_id = ?", owner,
                          request_id);
}

TaskId Reader::latest_retry_of(TaskId id) {
  const std::lock_guard lock(mutex_);
  return database_.scalar("SELECT max(id) FROM tasks WHERE retry_of = ?", id);
}

std::vector<TaskId> Reader::cancelled_by(TaskId id) {
  const std::lock_guard lock(mutex_);
  std::vector<TaskId> ids;
  collect(database_.query("SELECT id FROM tasks WHERE cancelled_by = ?", id), ids);
  return ids;
}

std::vector<TaskId> Reader::candidates(const v1::TaskFilter& filter, Range range) {
  const std::lock_guard lock(mutex_);
  const TaskId after =
      range.falling && range.after == 0 ? INT64_MAX : std::min<TaskId>(range.after, INT64_MAX);
  std::vector<TaskId> ids;
  const auto scan = [&](const char* rising, const char* falling, const auto&... conditions) {
    collect(database_.query(range.falling ? falling : rising, conditions..., after, range.limit),
            ids);
  };

  if (!filter.labels().empty()) {
    const auto& [key, value] = *filter.labels().begin();
    scan("SELECT task FROM labels WHERE label = ? AND task > ? ORDER BY task LIMIT ?",
         "SELECT task FROM labels WHERE label = ? AND task < ? ORDER BY task DESC LIMIT ?",
         label_text(key, value));
  } else if (filter.pool().empty() && filter.states().empty()) {
    scan("SELECT id FROM tasks WHERE id > ? ORDER BY id LIMIT ?",
         "SELECT id FROM tasks WHERE id < ? ORDER BY id DESC LIMIT ?");
  } else {
    const auto& states = filter.states();
    // One snapshot, so that a task that changes state is seen exactly once.
    database_.transaction([&] {
      for (const auto& pool :
           filter.pool().empty() ? pools_with_tasks() : std::vector{filter.pool()}) {
        for (int state = v1::TASK_STATE_WAITING; state <= v1::TaskState_MAX; ++state) {
          if (!states.empty() && std::count(states.begin(), states.end(), state) == 0) continue;
          scan("SELECT id FROM tasks WHERE pool = ? AND state = ? AND id > ? ORDER BY id LIMIT ?",
               "SELECT id FROM tasks WHERE pool = ? AND state = ? AND id < ? ORDER BY id DESC "
               "LIMIT ?",
               pool, state);
        }
      }
    });
  }
  range.cut(ids);
  return ids;
}

// One seek for each, where DISTINCT would read the whole index.
std::vector<std::string> Reader::pools_with_tasks() {
  std::vector<std::string> pools;
  for (;;) {
    const std::string last = pools.empty() ? "" : pools.back();
    Query row =
        database_.query("SELECT pool FROM tasks WHERE pool > ? ORDER BY pool LIMIT 1", last);
    if (!row.next()) return pools;
    pools.emplace_back(row.bytes(0));
  }
}

std::map<std::string, std::string> Reader::records(RecordKind kind) {
  const std::lock_guard lock(mutex_);
  std::map<std::string, std::string> records;
  Query rows =
      database_.query("SELECT name, record FROM records WHERE kind = ?", static_cast<int>(kind));
  while (rows.next()) records.emplace(rows.bytes(0), rows.bytes(1));
  return records;
}

TaskId Reader::next_id() {
  const std::lock_guard lock(mutex_);
  return database_.scalar("SELECT max(next, (SELECT ifnull(max(id), 0) + 1 FROM tasks)) FROM ids");
}

}  // namespace poold::store
