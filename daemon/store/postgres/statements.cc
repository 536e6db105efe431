#include "store/postgres/statements.h"

#include "store/labels.h"

// Where an array is joined to a table, a subquery finds each row by its key, and the join is on the
// row's address (ctid). A plain join that was planned on an empty table would read all of it for
// ever after. OFFSET 0 keeps the planner from making it one.
namespace poold::store::postgres {
namespace {

constexpr std::size_t kProbeBytes = 64 << 10;
// A piece ends once it has this much. So no size of commit has a statement that runs into the time
// limit, or into PostgreSQL's 1 GB for a parameter.
constexpr std::size_t kBytesPerPiece = 4 << 20;
constexpr std::size_t kRowsPerPiece = 5000;

std::size_t bytes_in(const TaskChange& change) {
  return change.row.spec.size() + change.row.progress.size();
}

std::size_t bytes_in(const RowToDelete& task) {
  std::size_t bytes = 0;
  for (const std::string& label : task.labels) bytes += label.size();
  return bytes;
}

template <class Task>
void add_in_pieces(void (*add)(std::span<const Task>, std::vector<Statement>&),
                   std::span<const Task> tasks, std::vector<Statement>& statements) {
  while (!tasks.empty()) {
    const std::size_t most = std::min(tasks.size(), kRowsPerPiece);
    std::size_t rows = 0;
    for (std::size_t bytes = 0; rows < most && bytes < kBytesPerPiece; ++rows) {
      bytes += bytes_in(tasks[rows]);
    }
    add(tasks.first(rows), statements);
    tasks = tasks.subspan(rows);
  }
}

void add_inserts(std::span<const TaskChange> tasks, std::vector<Statement>& statements) {
  Integers id, owner, submit_time, end_time, bytes, retry_of, cancelled_by, state, has_labels;
  Strings pool, request_id, spec, progress;
  Strings label;
  Integers labelled;
  for (const TaskChange& change : tasks) {
    if (!change.is_new && !change.is_edited) continue;
    const TaskRow& row = change.row;
    id.add(row.id);
    owner.add(row.owner);
    submit_time.add(row.submit_time);
    end_time.add_unless_zero(change.end_time);
    bytes.add_unless_zero(change.bytes);
    retry_of.add_unless_zero(change.retry_of);
    cancelled_by.add_unless_zero(change.cancelled_by);
    state.add(row.state);
    has_labels.add(change.has_labels);
    pool.add(change.pool);
    request_id.add_unless_empty(change.request_id);
    spec.add(row.spec);
    progress.add(row.progress);
    if (!change.has_labels) continue;
    for (const std::string& text : labels_in(row.spec)) {
      label.add(text);
      labelled.add(row.id);
    }
  }
  if (id.empty()) return;
  statements.emplace_back(
      "INSERT INTO tasks (id, owner, submit_time, end_time, bytes, retry_of, cancelled_by, state, "
      "has_labels, pool, request_id, spec, progress) "
      "SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5), unnest($6), unnest($7), "
      "unnest($8), unnest($9) <> 0, unnest($10), unnest($11), unnest($12), unnest($13)",
      std::move(id), std::move(owner), std::move(submit_time), std::move(end_time),
      std::move(bytes), std::move(retry_of), std::move(cancelled_by), std::move(state),
      std::move(has_labels), std::move(pool), std::move(request_id), std::move(spec),
      std::move(progress));
  if (label.empty()) return;
  statements.emplace_back(
      "INSERT INTO labels SELECT sha256(unnest($1)), unnest($2) ON CONFLICT DO NOTHING",
      std::move(label), std::move(labelled));
}

void add_updates(std::span<const TaskChange> tasks, std::vector<Statement>& statements) {
  Integers id, state, end_time, bytes, cancelled_by;
  Strings progress;
  for (const TaskChange& change : tasks) {
    if (change.is_new || change.is_edited) continue;
    id.add(change.row.id);
    state.add(change.row.state);
    end_time.add_unless_zero(change.end_time);
    bytes.add_unless_zero(change.bytes);
    cancelled_by.add_unless_zero(change.cancelled_by);
    progress.add(change.row.progress);
  }
  if (id.empty()) return;
  statements.emplace_back(
      "UPDATE tasks t SET state = c.state, progress = c.progress, "
      "end_time = coalesce(c.end_time, t.end_time), bytes = coalesce(c.bytes, t.bytes), "
      "cancelled_by = coalesce(c.cancelled_by, t.cancelled_by) "
      "FROM (SELECT unnest($1) id, unnest($2) state, unnest($3) end_time, unnest($4) bytes, "
      "unnest($5) cancelled_by, unnest($6) progress) c, "
      "LATERAL (SELECT ctid FROM tasks WHERE id = c.id OFFSET 0) found WHERE t.ctid = found.ctid",
      std::move(id), std::move(state), std::move(end_time), std::move(bytes),
      std::move(cancelled_by), std::move(progress));
}

void add_records(const RecordChanges& records, std::vector<Statement>& statements) {
  Integers kind, deleted_kind;
  Strings name, record, deleted_name;
  for (const auto& [key, value] : records) {
    (value ? kind : deleted_kind).add(static_cast<int>(key.first));
    (value ? name : deleted_name).add(key.second);
    if (value) record.add(*value);
  }
  if (!kind.empty()) {
    statements.emplace_back(
        "INSERT INTO records SELECT unnest($1), unnest($2), unnest($3) "
        "ON CONFLICT (kind, name) DO UPDATE SET record = excluded.record",
        std::move(kind), std::move(name), std::move(record));
  }
  if (!deleted_kind.empty()) {
    statements.emplace_back(
        "DELETE FROM records r USING unnest($1, $2) c(kind, name), "
        "LATERAL (SELECT ctid FROM records WHERE kind = c.kind AND name = c.name OFFSET 0) found "
        "WHERE r.ctid = found.ctid",
        std::move(deleted_kind), std::move(deleted_name));
  }
}

void add_deletes(std::span<const RowToDelete> tasks, std::vector<Statement>& statements) {
  Integers id, labelled;
  Strings label;
  for (const RowToDelete& task : tasks) {
    id.add(task.id);
    for (const std::string& text : task.labels) {
      label.add(text);
      labelled.add(task.id);
    }
  }
  statements.emplace_back("DELETE FROM tasks WHERE id = ANY($1)", std::move(id));
  if (!label.empty()) {
    statements.emplace_back(
        "DELETE FROM labels l USING unnest($1, $2) c(label, task), "
        "LATERAL (SELECT ctid FROM labels WHERE label = sha256(c.label) AND task = c.task "
        "OFFSET 0) found WHERE l.ctid = found.ctid",
        std::move(label), std::move(labelled));
  }
}

}  // namespace

std::vector<Statement> statements_to_commit(const Changes& changes,
                                            std::span<const RowToDelete> edited,
                                            std::int64_t sequence) {
  std::vector<Statement> statements;
  if (changes.empty()) {
    statements.emplace_back("INSERT INTO records VALUES (0, 'probe', $1)",
                            std::string(kProbeBytes, '\0'));
    statements.emplace_back("DELETE FROM records WHERE kind = 0");
  }
  add_in_pieces<RowToDelete>(add_deletes, edited, statements);
  add_in_pieces<TaskChange>(add_inserts, changes.tasks, statements);
  add_in_pieces<TaskChange>(add_updates, changes.tasks, statements);
  add_records(changes.records, statements);
  if (changes.next_id) {
    statements.emplace_back("UPDATE fence SET next_id = $1 WHERE sequence = $2", *changes.next_id,
                            sequence);
  }
  return statements;
}

std::vector<Statement> statements_to_erase(std::span<const RowToDelete> tasks,
                                           std::int64_t sequence) {
  std::vector<Statement> statements;
  statements.emplace_back(
      "UPDATE fence SET next_id = greatest(next_id, (SELECT max(id) + 1 FROM tasks)) "
      "WHERE sequence = $1",
      sequence);
  Integers id;
  for (const RowToDelete& task : tasks) id.add(task.id);
  statements.emplace_back("DELETE FROM output WHERE task = ANY($1)", std::move(id));
  add_deletes(tasks, statements);
  return statements;
}

}  // namespace poold::store::postgres
