#include "store/writer.h"

namespace poold::store {
namespace {

std::optional<std::int64_t> unless_zero(std::int64_t value) {
  return value != 0 ? std::optional(value) : std::nullopt;
}

}  // namespace

Writer::Writer(const std::filesystem::path& file) : database_(file) {
  database_.run_script(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;"
      "PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 8388608;");
  Query totals =
      database_.query("SELECT count(*), sum(bytes) FROM tasks WHERE end_time IS NOT NULL");
  totals.next();
  ended_tasks_ = totals.integer(0);
  ended_bytes_ = totals.integer(1);
}

void Writer::commit(const Changes& changes) {
  database_.transaction([&] {
    for (const TaskChange& change : changes.tasks) {
      const TaskRow& row = change.row;
      if (change.is_new) {
        insert(change);
      } else if (change.end_time == 0) {
        database_.run("UPDATE tasks SET state = ?, progress = ? WHERE id = ?", row.state,
                      Blob{row.progress}, row.id);
      } else {
        database_.run(
            "UPDATE tasks SET state = ?, progress = ?, end_time = ?, bytes = ?, cancelled_by = ? "
            "WHERE id = ?",
            row.state, Blob{row.progress}, change.end_time, change.bytes,
            unless_zero(change.cancelled_by), row.id);
      }
    }
    for (const auto& [key, record] : changes.records) {
      const int kind = static_cast<int>(key.first);
      if (record) {
        database_.run("REPLACE INTO records VALUES (?, ?, ?)", kind, key.second, Blob{*record});
      } else {
        database_.run("DELETE FROM records WHERE kind = ? AND name = ?", kind, key.second);
      }
    }
    if (changes.next_id) database_.run("UPDATE ids SET next = ?", *changes.next_id);
  });
  for (const TaskChange& change : changes.tasks) {
    if (change.end_time != 0) ++ended_tasks_;
    ended_bytes_ += change.bytes;
  }
}

void Writer::insert(const TaskChange& change) {
  const TaskRow& row = change.row;
  spec_.ParseFromString(row.spec);
  std::optional<std::string_view> request_id;
  if (!spec_.request_id().empty()) request_id = spec_.request_id();
  database_.run("INSERT INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row.id,
                spec_.pool(), row.state, row.owner, request_id, row.submit_time,
                unless_zero(change.end_time), unless_zero(change.bytes),
                unless_zero(change.retry_of), unless_zero(change.cancelled_by), Blob{row.spec},
                Blob{row.progress});
  for (const auto& [key, value] : spec_.labels()) {
    database_.run("INSERT INTO labels VALUES (?, ?)", label_text(key, value), row.id);
  }
}

std::vector<TaskId> Writer::expired(const Bounds& bounds, std::size_t limit,
                                    const std::function<bool(TaskId)>& is_in_use) {
  std::vector<TaskId> ids;
  std::uint64_t tasks = ended_tasks_;
  std::uint64_t bytes = ended_bytes_;
  Query oldest = database_.query(
      "SELECT end_time, id, bytes FROM tasks WHERE end_time IS NOT NULL ORDER BY end_time, id");
  while (ids.size() < limit && oldest.next()) {
    if (oldest.integer(0) >= bounds.ended_since && tasks <= bounds.tasks && bytes <= bounds.bytes) {
      break;
    }
    // A task in use is kept on top of the bounds, not at a newer task's expense.
    if (!is_in_use(oldest.integer(1))) ids.push_back(oldest.integer(1));
    --tasks;
    bytes -= oldest.integer(2);
  }
  return ids;
}

void Writer::erase(const std::vector<TaskId>& ids) {
  std::uint64_t bytes = 0;
  database_.transaction([&] {
    database_.run("UPDATE ids SET next = max(next, (SELECT ifnull(max(id), 0) + 1 FROM tasks))");
    for (const TaskId id : ids) {
      if (Query row = database_.query("SELECT bytes, spec FROM tasks WHERE id = ?", id);
          row.next()) {
        bytes += row.integer(0);
        spec_.ParseFromArray(row.bytes(1).data(), static_cast<int>(row.bytes(1).size()));
        for (const auto& [key, value] : spec_.labels()) {
          database_.run("DELETE FROM labels WHERE label = ? AND task = ?", label_text(key, value),
                        id);
        }
      }
      database_.run("DELETE FROM tasks WHERE id = ?", id);
    }
    database_.run_script("PRAGMA incremental_vacuum");
  });
  ended_tasks_ -= ids.size();
  ended_bytes_ -= bytes;
}

void Writer::checkpoint() { database_.run_script("PRAGMA wal_checkpoint(TRUNCATE)"); }

}  // namespace poold::store
