#include "store/postgres/reader.h"

#include "store/search.h"

namespace poold::store::postgres {
namespace {

constexpr std::size_t kTasksPerPage = 4096;
constexpr std::size_t kBytesPerPage = 4 << 20;

TaskRow task_in(const Row& row) {
  return {static_cast<TaskId>(row.integer(0)),
          static_cast<v1::TaskState>(row.integer(1)),
          static_cast<std::uint64_t>(row.integer(2)),
          row.integer(3),
          std::string(row.bytes(4)),
          std::string(row.bytes(5))};
}

// ORDER BY id would tempt the planner to walk the primary key.
std::vector<TaskId> sorted_ids(const Rows& rows) {
  std::vector<TaskId> ids;
  for (const Row row : rows) ids.push_back(row.integer(0));
  std::ranges::sort(ids);
  return ids;
}

class PostgresIndexes final : public Indexes {
 public:
  // A round trip costs as much as a hundred ids.
  explicit PostgresIndexes(Connection& database)
      : Indexes({.smallest_batch = 128, .largest_batch = 4096, .steps_per_snapshot = 20'000}),
        database_(database) {}

  void in_snapshot(const std::function<void()>& body) override {
    database_.run_script("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    body();
    database_.run_script("COMMIT");
  }

  void read(const Key& key, std::int64_t from, bool falling, std::size_t limit,
            std::vector<std::int64_t>& ids) override {
    for (const Row row : select(key, from, falling, limit)) ids.push_back(row.integer(0));
  }

  std::optional<std::string> pool_after(const std::string& pool) override {
    const Rows next = database_.query(
        "SELECT pool FROM tasks WHERE state > 0 AND pool > $1 ORDER BY pool LIMIT 1", pool);
    return next.empty() ? std::nullopt : std::optional(std::string(next.front().bytes(0)));
  }

 private:
  Rows select(const Key& key, std::int64_t from, bool falling, std::size_t limit) {
    if (key.state != 0) {
      // With "state = $2" the primary key would give this order too, and might be chosen.
      return database_.query(
          falling ? "SELECT id FROM tasks WHERE state > 0 AND pool = $1 AND state >= $2 "
                    "AND (state, id) <= ($2, $3) ORDER BY state DESC, id DESC LIMIT $4"
                  : "SELECT id FROM tasks WHERE state > 0 AND pool = $1 AND state <= $2 "
                    "AND (state, id) >= ($2, $3) ORDER BY state, id LIMIT $4",
          key.name, key.state, from, limit);
    }
    if (!key.name.empty()) {
      return database_.query(
          falling ? "SELECT task FROM labels WHERE label = sha256($1) AND task <= $2 "
                    "ORDER BY task DESC LIMIT $3"
                  : "SELECT task FROM labels WHERE label = sha256($1) AND task >= $2 "
                    "ORDER BY task LIMIT $3",
          key.name, from, limit);
    }
    return database_.query(falling ? "SELECT id FROM tasks WHERE id <= $1 ORDER BY id DESC LIMIT $2"
                                   : "SELECT id FROM tasks WHERE id >= $1 ORDER BY id LIMIT $2",
                           from, limit);
  }

  Connection& database_;
};

}  // namespace

std::optional<TaskRow> Reader::task(TaskId id) {
  const Rows rows =
      Loan(connections_)
          ->query("SELECT id, state, owner, submit_time, spec, progress FROM tasks WHERE id = $1",
                  id);
  return rows.empty() ? std::nullopt : std::optional(task_in(rows.front()));
}

std::vector<std::optional<TaskRow>> Reader::tasks(std::span<const TaskId> ids) {
  std::vector<std::optional<TaskRow>> rows;
  // OFFSET 0 keeps it a look-up for each id; see statements.cc.
  for (const Row row :
       Loan(connections_)
           ->query("SELECT id, state, owner, submit_time, spec, progress FROM ("
                   "SELECT place, found.*, sum(length(spec) + length(progress)) OVER "
                   "(ORDER BY place ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) bytes_before "
                   "FROM unnest($1) WITH ORDINALITY asked(id, place) "
                   "LEFT JOIN LATERAL (SELECT * FROM tasks WHERE id = asked.id OFFSET 0) found "
                   "ON true) page WHERE coalesce(bytes_before, 0) < $2 ORDER BY place",
                   Integers(ids), kBytesPerRead)) {
    rows.push_back(row.is_null(0) ? std::nullopt : std::optional(task_in(row)));
  }
  return rows;
}

std::vector<TaskRow> Reader::unfinished(TaskId after) {
  Loan database(connections_);
  PostgresIndexes indexes(*database);
  std::vector<TaskRow> page;
  // It goes round again only if all that it found have ended since.
  while (page.empty()) {
    const auto ids = search(indexes, unfinished_filter(), {after, false, kTasksPerPage});
    if (ids.empty()) break;
    for (const Row row : database->query(
             "SELECT id, state, owner, submit_time, spec, progress FROM ("
             "SELECT *, sum(length(spec) + length(progress)) OVER "
             "(ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) bytes_before "
             "FROM tasks WHERE id = ANY($1) AND end_time IS NULL) page "
             "WHERE coalesce(bytes_before, 0) < $2 ORDER BY id",
             Integers(ids), kBytesPerPage)) {
      page.push_back(task_in(row));
    }
    after = ids.back();
  }
  return page;
}

TaskId Reader::task_for_request(std::uint64_t owner, const std::string& request_id) {
  const Rows rows =
      Loan(connections_)
          ->query("SELECT id FROM tasks WHERE owner = $1 AND request_id = $2", owner, request_id);
  return rows.empty() ? 0 : rows.front().integer(0);
}

TaskId Reader::latest_retry_of(TaskId id) {
  const auto ids =
      sorted_ids(Loan(connections_)->query("SELECT id FROM tasks WHERE retry_of = $1", id));
  return ids.empty() ? 0 : ids.back();
}

std::vector<TaskId> Reader::cancelled_by(TaskId id) {
  return sorted_ids(Loan(connections_)->query("SELECT id FROM tasks WHERE cancelled_by = $1", id));
}

std::vector<TaskId> Reader::candidates(const v1::TaskFilter& filter, Range range) {
  Loan database(connections_);
  PostgresIndexes indexes(*database);
  return search(indexes, filter, std::move(range));
}

std::map<std::string, std::string> Reader::records(RecordKind kind) {
  std::map<std::string, std::string> records;
  for (const Row row :
       Loan(connections_)
           ->query("SELECT name, record FROM records WHERE kind = $1", static_cast<int>(kind))) {
    records.emplace(row.bytes(0), row.bytes(1));
  }
  return records;
}

TaskId Reader::next_id() {
  return Loan(connections_)
      ->query("SELECT greatest(next_id, (SELECT max(id) + 1 FROM tasks)) FROM fence")
      .front()
      .integer(0);
}

}  // namespace poold::store::postgres
