#include "store/reader.h"

#include "store/search.h"

namespace poold::store {
namespace {

// Opened at the start, so that reading goes on when the server is out of descriptors.
constexpr int kFirstConnections = 4;
constexpr std::size_t kTasksPerPage = 4096;
constexpr std::size_t kBytesPerPage = 4 << 20;

void add_connection(std::list<Connection>& connections, const std::filesystem::path& file) {
  // Every commit empties a reader's cache, so a large one would only hold memory.
  connections.emplace_back(file).run_script("PRAGMA query_only = ON; PRAGMA cache_size = -256");
}

TaskRow task_in(const Query& row) {
  return {static_cast<TaskId>(row.integer(0)),
          static_cast<v1::TaskState>(row.integer(1)),
          static_cast<std::uint64_t>(row.integer(2)),
          row.integer(3),
          std::string(row.bytes(4)),
          std::string(row.bytes(5))};
}

std::optional<TaskRow> read_task(Connection& database, TaskId id) {
  Query row = database.query(
      "SELECT id, state, owner, submit_time, spec, progress FROM tasks WHERE id = ?", id);
  return row.next() ? std::optional(task_in(row)) : std::nullopt;
}

bool is_unfinished(std::int64_t state) { return state <= v1::TASK_STATE_RUNNING; }

// Reads the first of these tasks that are still unfinished, a page at most.
std::vector<TaskRow> read_unfinished(Connection& database, const std::vector<TaskId>& ids) {
  std::vector<TaskRow> page;
  page.reserve(ids.size());
  std::size_t bytes = 0;
  for (auto id = ids.begin(); id != ids.end() && bytes < kBytesPerPage;) {
    // One query serves a whole run of consecutive ids.
    auto run_end = std::next(id);
    while (run_end != ids.end() && *run_end == *std::prev(run_end) + 1) ++run_end;
    Query rows = database.query(
        "SELECT id, state, owner, submit_time, spec, progress FROM tasks "
        "WHERE id BETWEEN ? AND ? ORDER BY id",
        *id, *std::prev(run_end));
    while (bytes < kBytesPerPage && rows.next()) {
      if (!is_unfinished(rows.integer(1))) continue;
      const TaskRow& row = page.emplace_back(task_in(rows));
      bytes += row.spec.size() + row.progress.size();
    }
    id = run_end;
  }
  return page;
}

class SqliteIndexes final : public Indexes {
 public:
  // A snapshot keeps the log from being emptied, so it lasts a few milliseconds.
  explicit SqliteIndexes(Connection& database)
      : Indexes({.smallest_batch = 2, .largest_batch = 512, .steps_per_snapshot = 1000}),
        database_(database) {}

  void in_snapshot(const std::function<void()>& body) override { database_.transaction(body); }

  void read(const Key& key, std::int64_t from, bool falling, std::size_t limit,
            std::vector<std::int64_t>& ids) override {
    Query rows = open(key, from, falling);
    while (ids.size() < limit && rows.next()) ids.push_back(rows.integer(0));
  }

  std::optional<std::string> pool_after(const std::string& pool) override {
    Query row =
        database_.query("SELECT pool FROM tasks WHERE pool > ? ORDER BY pool LIMIT 1", pool);
    return row.next() ? std::optional(std::string(row.bytes(0))) : std::nullopt;
  }

 private:
  Query open(const Key& key, std::int64_t id, bool falling) {
    if (key.state != 0) {
      return database_.query(
          falling ? "SELECT id FROM tasks WHERE pool = ? AND state = ? AND id <= ? ORDER BY id DESC"
                  : "SELECT id FROM tasks WHERE pool = ? AND state = ? AND id >= ? ORDER BY id",
          key.name, key.state, id);
    }
    if (!key.name.empty()) {
      return database_.query(
          falling ? "SELECT task FROM labels WHERE label = ? AND task <= ? ORDER BY task DESC"
                  : "SELECT task FROM labels WHERE label = ? AND task >= ? ORDER BY task",
          key.name, id);
    }
    return database_.query(falling ? "SELECT id FROM tasks WHERE id <= ? ORDER BY id DESC"
                                   : "SELECT id FROM tasks WHERE id >= ? ORDER BY id",
                           id);
  }

  Connection& database_;
};

}  // namespace

// Takes an idle connection, or opens one more, and gives it back at the end.
class Reader::Loan {
 public:
  explicit Loan(Reader& reader) : reader_(reader) {
    if (const std::lock_guard lock(reader.mutex_); !reader.idle_.empty()) {
      held_.splice(held_.begin(), reader.idle_, reader.idle_.begin());
      return;
    }
    add_connection(held_, reader.file_);
  }
  Loan(const Loan&) = delete;
  ~Loan() {
    const std::lock_guard lock(reader_.mutex_);
    reader_.idle_.splice(reader_.idle_.begin(), held_);
  }

  Connection& operator*() { return held_.front(); }
  Connection* operator->() { return &held_.front(); }

 private:
  Reader& reader_;
  std::list<Connection> held_;
};

Reader::Reader(std::filesystem::path file) : file_(std::move(file)) {
  for (int i = 0; i < kFirstConnections; ++i) add_connection(idle_, file_);
}

std::optional<TaskRow> Reader::task(TaskId id) { return read_task(*Loan(*this), id); }

std::vector<std::optional<TaskRow>> Reader::tasks(std::span<const TaskId> ids) {
  Loan database(*this);
  std::vector<std::optional<TaskRow>> rows;
  std::size_t bytes = 0;
  database->transaction([&] {
    for (auto id = ids.begin(); id != ids.end() && bytes < kBytesPerRead; ++id) {
      const std::optional<TaskRow>& row = rows.emplace_back(read_task(*database, *id));
      if (row) bytes += row->spec.size() + row->progress.size();
    }
  });
  return rows;
}

std::vector<TaskRow> Reader::unfinished(TaskId after) {
  const v1::TaskFilter filter = unfinished_filter();
  Loan database(*this);
  SqliteIndexes indexes(*database);
  std::vector<TaskRow> page;
  // It goes round again only if all that it found have ended since.
  while (page.empty()) {
    const std::vector<TaskId> ids = search(indexes, filter, {after, false, kTasksPerPage});
    if (ids.empty()) break;
    database->transaction([&] { page = read_unfinished(*database, ids); });
    after = ids.back();
  }
  return page;
}

TaskId Reader::task_for_request(std::uint64_t owner, const std::string& request_id) {
  return Loan(*this)->scalar("SELECT id FROM tasks WHERE owner = ? AND request_id = ?", owner,
                             request_id);
}

TaskId Reader::latest_retry_of(TaskId id) {
  return Loan(*this)->scalar("SELECT max(id) FROM tasks WHERE retry_of = ?", id);
}

std::vector<TaskId> Reader::cancelled_by(TaskId id) {
  Loan database(*this);
  std::vector<TaskId> ids;
  Query rows = database->query("SELECT id FROM tasks WHERE cancelled_by = ? ORDER BY id", id);
  while (rows.next()) ids.push_back(rows.integer(0));
  return ids;
}

std::vector<TaskId> Reader::candidates(const v1::TaskFilter& filter, Range range) {
  Loan database(*this);
  SqliteIndexes indexes(*database);
  return search(indexes, filter, std::move(range));
}

std::map<std::string, std::string> Reader::records(RecordKind kind) {
  Loan database(*this);
  std::map<std::string, std::string> records;
  Query rows =
      database->query("SELECT name, record FROM records WHERE kind = ?", static_cast<int>(kind));
  while (rows.next()) records.emplace(rows.bytes(0), rows.bytes(1));
  return records;
}

TaskId Reader::next_id() {
  return Loan(*this)->scalar(
      "SELECT max(next, (SELECT ifnull(max(id), 0) + 1 FROM tasks)) FROM ids");
}

}  // namespace poold::store
