#include "store/writer.h"

#include <chrono>

#include "store/expiry.h"
#include "store/labels.h"

namespace poold::store {
namespace {

using Purpose = WriteConnection::Purpose;

// Starting a statement costs as much as inserting a row, so many rows share one.
constexpr std::size_t kRowsPerInsert = 32;
constexpr std::int64_t kProbeBytes = 64 << 10;
// Each of these takes a few milliseconds, for which commits wait.
constexpr std::size_t kTasksPerErase = 250;
constexpr int kPagesPerVacuum = 128;
constexpr auto kTimePerVacuum = std::chrono::milliseconds(2);

std::optional<std::int64_t> unless_zero(std::int64_t value) {
  return value != 0 ? std::optional(value) : std::nullopt;
}

// Inserts rows into one table, many to a statement.
class Inserter {
 public:
  Inserter(const std::string& head, const std::string& row) : one_(head + row), many_(one_) {
    for (std::size_t i = 1; i < kRowsPerInsert; ++i) many_.append(",").append(row);
  }

  // bind(query, row) binds the values of one row.
  template <class Row, class Bind>
  void run(WriteConnection& database, std::span<Row> rows, Bind bind) const {
    while (!rows.empty()) {
      const std::size_t count = rows.size() >= kRowsPerInsert ? kRowsPerInsert : 1;
      Query statement = database->query((count == 1 ? one_ : many_).c_str());
      for (const Row& row : rows.first(count)) bind(statement, row);
      statement.next();
      rows = rows.subspan(count);
    }
  }

 private:
  std::string one_;
  std::string many_;
};

}  // namespace

Writer::Writer(const std::filesystem::path& file, Summary& summary)
    : database_(file), summary_(summary) {
  summary_.add_ended_bytes(
      database_->scalar("SELECT sum(bytes) FROM tasks WHERE end_time IS NOT NULL"));
  for (Query counts = database_->query(
           "SELECT pool, state, count(*) FROM tasks WHERE state BETWEEN ? AND ? GROUP BY 1, 2",
           v1::TASK_STATE_SUCCEEDED, v1::TaskState_MAX);
       counts.next();) {
    summary_.add_ended(counts.bytes(0), static_cast<v1::TaskState>(counts.integer(1)),
                       counts.integer(2));
  }
  Query ids = database_->query("SELECT owner, request_id FROM tasks WHERE request_id IS NOT NULL");
  while (ids.next()) summary_.add_request(ids.integer(0), ids.bytes(1));
}

CommitResult Writer::commit(const Changes& changes) {
  std::vector<const TaskChange*> new_tasks;
  summary_.begin_commit(changes);
  try {
    for (const TaskChange& change : changes.tasks) {
      if (change.is_new) new_tasks.push_back(&change);
    }
    const Purpose purpose = new_tasks.empty() ? Purpose::kProgress : Purpose::kNewWork;
    database_.write(changes.empty() ? Purpose::kProbe : purpose, [&] {
      if (changes.empty()) probe();
      insert(new_tasks);
      for (const TaskChange& change : changes.tasks) {
        if (!change.is_new) change.is_edited ? replace(change) : update(change);
      }
      write_records(changes);
    });
  } catch (const std::exception& error) {
    summary_.end_commit(changes, false);
    using enum CommitResult::Outcome;
    return {database_.is_in_doubt() ? kUnknown : kRefused, error.what()};
  }
  summary_.end_commit(changes, true);
  return {};
}

// It leaves free pages behind, for the next tasks or the next shrink().
void Writer::probe() {
  database_->run("INSERT INTO records VALUES (0, 'probe', zeroblob(?))", kProbeBytes);
  database_->run("DELETE FROM records WHERE kind = 0");
}

void Writer::insert(std::span<const TaskChange* const> tasks) {
  // OR FAIL spares SQLite a journal for undoing the one statement: the transaction is undone
  // anyway.
  static const Inserter kTasks("INSERT OR FAIL INTO tasks VALUES ", "(?,?,?,?,?,?,?,?,?,?,?,?)");
  static const Inserter kLabels("INSERT OR IGNORE INTO labels VALUES ", "(?,?)");
  kTasks.run(database_, tasks, [](Query& statement, const TaskChange* change) {
    const TaskRow& row = change->row;
    std::optional<std::string_view> request_id;
    if (!change->request_id.empty()) request_id = change->request_id;
    statement.bind_more(row.id, change->pool, row.state, row.owner, request_id, row.submit_time,
                        unless_zero(change->end_time), unless_zero(change->bytes),
                        unless_zero(change->retry_of), unless_zero(change->cancelled_by),
                        Blob{row.spec}, Blob{row.progress});
  });
  std::vector<std::pair<std::string, TaskId>> labels;
  for (const TaskChange* change : tasks) {
    if (!change->has_labels) continue;
    for (std::string& label : labels_in(change->row.spec)) {
      labels.emplace_back(std::move(label), change->row.id);
    }
  }
  kLabels.run(database_, std::span(labels), [](Query& statement, const auto& label) {
    statement.bind_more(label.first, label.second);
  });
}

void Writer::update(const TaskChange& change) {
  const TaskRow& row = change.row;
  if (change.end_time == 0) {
    database_->run("UPDATE OR FAIL tasks SET state = ?, progress = ? WHERE id = ?", row.state,
                   Blob{row.progress}, row.id);
    return;
  }
  database_->run(
      "UPDATE OR FAIL tasks SET state = ?, progress = ?, end_time = ?, bytes = ?, cancelled_by = ? "
      "WHERE id = ?",
      row.state, Blob{row.progress}, change.end_time, change.bytes,
      unless_zero(change.cancelled_by), row.id);
}

void Writer::replace(const TaskChange& change) {
  const TaskId id = change.row.id;
  if (Query row = database_->query("SELECT spec FROM tasks WHERE id = ?", id); row.next()) {
    erase_labels(id, row.bytes(0));
  }
  database_->run("DELETE FROM tasks WHERE id = ?", id);
  insert(std::array{&change});
}

void Writer::erase_labels(TaskId id, std::string_view spec) {
  for (const std::string& label : labels_in(spec)) {
    database_->run("DELETE FROM labels WHERE label = ? AND task = ?", label, id);
  }
}

void Writer::write_records(const Changes& changes) {
  for (const auto& [key, record] : changes.records) {
    const int kind = static_cast<int>(key.first);
    if (record) {
      database_->run("REPLACE INTO records VALUES (?, ?, ?)", kind, key.second, Blob{*record});
    } else {
      database_->run("DELETE FROM records WHERE kind = ? AND name = ?", kind, key.second);
    }
  }
  if (changes.next_id) database_->run("UPDATE ids SET next = ?", *changes.next_id);
}

std::vector<Expired> Writer::expired(const Bounds& bounds,
                                     const std::function<bool(TaskId)>& is_in_use) {
  Expiry expiry(summary_, bounds, is_in_use, kTasksPerErase);
  Query oldest = database_->query(
      "SELECT id, end_time, bytes FROM tasks WHERE end_time IS NOT NULL ORDER BY end_time, id");
  while (oldest.next() &&
         expiry.consider(oldest.integer(0), oldest.integer(1), oldest.integer(2))) {
  }
  std::vector<Expired> slice;
  for (const TaskId id : expiry.chosen()) {
    Query row = database_->query("SELECT progress FROM tasks WHERE id = ?", id);
    slice.push_back({id, row.next() ? attempts_with_files(row.bytes(0)) : 0});
  }
  return slice;
}

void Writer::erase(std::span<const Expired> tasks) {
  if (tasks.empty()) return;
  std::vector<Erased> erased;
  try {
    database_.write(Purpose::kFreeSpace, [&] {
      erased.clear();
      database_->run("UPDATE ids SET next = max(next, (SELECT ifnull(max(id), 0) + 1 FROM tasks))");
      for (const Expired& task : tasks) {
        if (std::optional<Erased> gone = erase_one(task.id)) erased.push_back(std::move(*gone));
      }
    });
  } catch (const SqliteError& error) {
    if (error.cause != SqliteError::Cause::kDiskFull || tasks.size() == 1) throw;
    // Together they touch more pages than the log's reserve holds.
    erase(tasks.first(tasks.size() / 2));
    erase(tasks.subspan(tasks.size() / 2));
    return;
  }
  summary_.forget(erased);
}

std::optional<Writer::Erased> Writer::erase_one(TaskId id) {
  std::optional<Erased> erased;
  if (Query row = database_->query("SELECT pool, state, bytes, owner, request_id, spec FROM tasks "
                                   "WHERE id = ? AND end_time IS NOT NULL",
                                   id);
      row.next()) {
    erased = Erased{std::string(row.bytes(0)), static_cast<v1::TaskState>(row.integer(1)),
                    static_cast<std::uint64_t>(row.integer(2))};
    if (!row.is_null(4)) erased->request = RequestFilter::key(row.integer(3), row.bytes(4));
    erase_labels(id, row.bytes(5));
  }
  if (erased) database_->run("DELETE FROM tasks WHERE id = ?", id);
  return erased;
}

bool Writer::shrink() {
  const auto has_free_pages = [this] { return database_->scalar("PRAGMA freelist_count") > 0; };
  if (has_free_pages()) vacuum(kPagesPerVacuum);
  return has_free_pages() || !database_.trim();
}

// Moves pages from the end of the file into free ones.
void Writer::vacuum(int pages) try {
  database_.write(Purpose::kFreeSpace, [&] {
    // Each step moves one page, but may search the whole free list to do so.
    const auto deadline = std::chrono::steady_clock::now() + kTimePerVacuum;
    Query steps = database_->query("PRAGMA incremental_vacuum");
    for (int moved = 1; steps.next() && moved < pages; ++moved) {
      if (std::chrono::steady_clock::now() > deadline) break;
    }
  });
} catch (const SqliteError& error) {
  if (error.cause != SqliteError::Cause::kDiskFull || pages == 1) throw;
  vacuum(pages / 2);
}

}  // namespace poold::store
