#include "store/postgres/writer.h"

#include "store/expiry.h"
#include "store/labels.h"
#include "store/postgres/statements.h"

namespace poold::store::postgres {
namespace {

constexpr std::size_t kTasksPerLoad = 20'000;
// This takes a few milliseconds, for which commits wait.
constexpr std::size_t kTasksPerErase = 1000;
constexpr std::size_t kSegmentsPerErase = 256;
// Beyond those that are due by their number alone. Usually the first row shows that no more are.
constexpr std::size_t kFirstLookForExpired = 8;

bool are_same(const Changes& a, const Changes& b) {
  const auto essence = [](const TaskChange& change) {
    return std::tie(change.row.id, change.is_new, change.row.state, change.row.spec,
                    change.row.progress);
  };
  return a.next_id == b.next_id && a.records == b.records &&
         std::ranges::equal(a.tasks, b.tasks, {}, essence, essence);
}

std::vector<RowToDelete> rows_of_edited_tasks(Connection& database, const Changes& changes) {
  Integers edited;
  for (const TaskChange& change : changes.tasks) {
    if (change.is_edited) edited.add(change.row.id);
  }
  std::vector<RowToDelete> rows;
  if (edited.empty()) return rows;
  for (const Row task :
       database.query("SELECT id, CASE WHEN has_labels THEN spec END FROM tasks WHERE id = ANY($1)",
                      std::move(edited))) {
    rows.push_back({static_cast<TaskId>(task.integer(0)), labels_in(task.bytes(1))});
  }
  return rows;
}

}  // namespace

Writer::Writer(const Database& database, Epoch epoch, Summary& summary)
    : session_(database, epoch), summary_(summary) {
  load_summary();
}

// In pages, so that no size of store runs into the time limit.
void Writer::load_summary() {
  for (std::int64_t after = 0;;) {
    const Rows page = session_.connection().query(
        "SELECT id, owner, request_id, end_time, pool, state, bytes FROM tasks "
        "WHERE id > $1 ORDER BY id LIMIT $2",
        after, kTasksPerLoad);
    if (page.empty()) return;
    for (const Row task : page) {
      if (!task.is_null(2)) summary_.add_request(task.integer(1), task.bytes(2));
      if (task.is_null(3)) continue;
      summary_.add_ended(task.bytes(4), static_cast<v1::TaskState>(task.integer(5)), 1);
      summary_.add_ended_bytes(task.integer(6));
    }
    after = page.back().integer(0);
  }
}

CommitResult Writer::commit(const Changes& changes) {
  using enum CommitResult::Outcome;
  try {
    if (!settle(changes)) write(changes);
    return {};
  } catch (const Fenced& error) {
    return {kFenced, error.what()};
  } catch (const std::exception& error) {
    return {doubt_ && are_same(doubt_->changes, changes) ? kUnknown : kRefused, error.what()};
  }
}

// Connects, which ends any doubt. True if it was about these very changes, and they are stored.
bool Writer::settle(const Changes& changes) {
  session_.connection();
  const bool is_stored = doubt_ && doubt_->is_stored && are_same(doubt_->changes, changes);
  doubt_.reset();
  return is_stored;
}

void Writer::write(const Changes& changes) {
  const std::vector<RowToDelete> edited = rows_of_edited_tasks(session_.connection(), changes);
  std::vector<Statement> statements =
      statements_to_commit(changes, edited, session_.next_sequence());
  summary_.begin_commit(changes);
  try {
    session_.write(std::move(statements), [this, current = &changes](bool is_stored) {
      // If the outcome comes late, the caller's changes may be gone.
      if (doubt_) doubt_->is_stored = is_stored;
      on_outcome(doubt_ ? doubt_->changes : *current, is_stored);
    });
  } catch (const std::exception&) {
    if (session_.is_in_doubt()) doubt_ = Doubt{changes};
    throw;
  }
}

void Writer::on_outcome(const Changes& changes, bool is_stored) {
  summary_.end_commit(changes, is_stored);
  for (const TaskChange& change : changes.tasks) {
    if (change.end_time != 0) earliest_end_ = std::min(earliest_end_, change.end_time);
  }
}

std::vector<Expired> Writer::expired(const Bounds& bounds,
                                     const std::function<bool(TaskId)>& is_in_use) {
  Connection& database = session_.connection();
  if (summary_.ended_tasks() == 0) return {};
  Expiry expiry(summary_, bounds, is_in_use, kTasksPerErase);
  std::int64_t end_time = earliest_end_;
  std::int64_t id = 0;
  bool wants_more = true;
  const std::size_t surplus =
      summary_.ended_tasks() - std::min(summary_.ended_tasks(), bounds.tasks);
  for (std::size_t limit = surplus + kFirstLookForExpired; wants_more; limit *= 4) {
    limit = std::min(limit, kTasksPerErase);
    const Rows oldest = database.query(
        "SELECT id, end_time, bytes FROM tasks WHERE end_time IS NOT NULL "
        "AND (end_time, id) > ($1, $2) ORDER BY end_time, id LIMIT $3",
        end_time, id, limit);
    if (id == 0 && !oldest.empty()) earliest_end_ = oldest.front().integer(1);
    for (const Row task : oldest) {
      id = task.integer(0);
      end_time = task.integer(1);
      wants_more = expiry.consider(id, end_time, task.integer(2));
      if (!wants_more) break;
    }
    wants_more &= oldest.size() == limit;
  }

  std::vector<Expired> slice;
  if (expiry.chosen().empty()) return slice;
  for (const Row task : database.query("SELECT id, (SELECT progress FROM tasks WHERE id = "
                                       "chosen.id) FROM unnest($1) chosen(id)",
                                       Integers(expiry.chosen()))) {
    slice.push_back({static_cast<TaskId>(task.integer(0)), attempts_with_files(task.bytes(1))});
  }
  return slice;
}

// So that no size of output runs into the time limit. The rest goes with the tasks.
void Writer::erase_most_output(std::span<const Expired> tasks) {
  Integers ids;
  for (const Expired& task : tasks) {
    if (task.attempts_with_files > 0) ids.add(task.id);
  }
  const auto has_many_segments = [&] {
    return !session_.connection()
                .query("SELECT FROM output WHERE task = ANY($1) OFFSET $2 LIMIT 1", Integers(ids),
                       kSegmentsPerErase)
                .empty();
  };
  while (!ids.empty() && has_many_segments()) {
    session_.write({Statement("DELETE FROM output WHERE ctid = "
                              "ANY(ARRAY(SELECT ctid FROM output WHERE task = ANY($1) LIMIT $2))",
                              Integers(ids), kSegmentsPerErase)},
                   [](bool) {});
  }
}

void Writer::erase(std::span<const Expired> tasks) {
  if (tasks.empty()) return;
  Integers asked;
  for (const Expired& task : tasks) asked.add(task.id);
  std::vector<RowToDelete> to_delete;
  std::vector<Summary::Erased> erased;
  for (const Row task : session_.connection().query(
           "SELECT id, end_time, CASE WHEN has_labels THEN spec END, pool, state, bytes, owner, "
           "request_id FROM tasks WHERE id = ANY($1)",
           std::move(asked))) {
    if (task.is_null(1)) continue;
    to_delete.push_back({static_cast<TaskId>(task.integer(0)), labels_in(task.bytes(2))});
    erased.push_back({std::string(task.bytes(3)), static_cast<v1::TaskState>(task.integer(4)),
                      static_cast<std::uint64_t>(task.integer(5))});
    if (!task.is_null(7))
      erased.back().request = RequestFilter::key(task.integer(6), task.bytes(7));
  }
  if (to_delete.empty()) return;
  erase_most_output(tasks);
  session_.write(statements_to_erase(to_delete, session_.next_sequence()),
                 [this, gone = std::move(erased)](bool is_stored) {
                   if (is_stored) summary_.forget(gone);
                 });
}

}  // namespace poold::store::postgres
