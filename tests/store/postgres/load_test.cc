// What a steady flow of tasks costs: counted in rows and bytes, and on request timed.

#include <iostream>

#include "fixture.h"
#include "store/postgres/statements.h"

namespace poold::store::test {
namespace {

// Queues tasks in one commit and ends them in the next, as a busy server does.
struct Flow {
  void run(TaskId tasks) {
    for (const TaskId last = latest + tasks; latest < last; latest += batch) {
      const auto task = [&](TaskId id) {
        NewTask made = {.id = id, .payload_bytes = 32};
        if (is_marked) made.request_id = std::to_string(id);
        if (is_marked) made.labels["batch"] = std::to_string(latest);
        return made;
      };
      commit_each(store, latest + 1, latest + batch, [&](TaskId id) { return queued(task(id)); });
      commit_each(store, latest + 1, latest + batch,
                  [&](TaskId id) { return moved_to(v1::TASK_STATE_SUCCEEDED, {id}); });
      if (kept != 0) prune(store, {0, kept, UINT64_MAX});
    }
  }

  Store& store;
  TaskId batch;
  bool is_marked = false;  // With a request id and a label.
  std::uint64_t kept = 0;  // Zero keeps all.
  TaskId latest = 0;
};

void hold_snapshot(Connection& connection) {
  connection.run_script("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM fence");
}

void read_in_every_way(Store& store, TaskId id) {
  v1::TaskFilter filter;
  filter.set_pool("default");
  filter.add_states(v1::TASK_STATE_FAILED);
  store.candidates(filter, {.limit = 1});
  store.task(id);
  store.task_for_request(0, std::to_string(id));
  store.latest_retry_of(id);
  store.cancelled_by(id);
}

TEST_F(Postgres, PlansMadeOnEmptyTablesStayOnTheirIndexesUnderAnOldSnapshot) {
  constexpr TaskId kTasks = 6000;
  auto store = lead(database);
  run_sql(database,
          "ALTER TABLE tasks SET (autovacuum_enabled = off);"
          "ALTER TABLE labels SET (autovacuum_enabled = off);"
          "ALTER TABLE fence SET (autovacuum_enabled = off); ANALYZE tasks, labels, fence");
  {
    Connection bystander(database);
    hold_snapshot(bystander);
    Flow{*store, 1, true, 1}.run(2);
    for (Flow flow{*store, 20, true, 2000, 2}; flow.latest < kTasks;) {
      read_in_every_way(*store, flow.latest);
      flow.run(20);
    }
  }
  // A connection reports its figures before it leaves this list.
  store.reset();
  ASSERT_TRUE(testing::eventually([&] {
    return scalar(database,
                  "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'poold'") == 1;
  }));
  const postgres::Rows reads = Connection(database).query(
      "SELECT indexrelname, idx_tup_read FROM pg_stat_user_indexes UNION ALL "
      "SELECT relname, seq_tup_read FROM pg_stat_user_tables ORDER BY 2");
  EXPECT_GT(reads.back().integer(1), kTasks);
  for (const postgres::Row row : reads) EXPECT_LT(row.integer(1), 12 * kTasks) << row.bytes(0);
}

TEST_F(Postgres, ALargeCommitIsCutIntoStatementsAndStoredWhole) {
  constexpr TaskId kTasks = 11'000;
  constexpr TaskId kLargeTasks = 10;
  const std::string megabyte(1 << 20, 'r');
  Changes inserts, updates;
  for (TaskId id = 1; id <= kTasks; ++id) {
    const bool is_large = id <= kLargeTasks;
    inserts.tasks.push_back(queued({.id = id, .payload_bytes = is_large ? megabyte.size() : 0}));
    updates.tasks.push_back(moved_to(v1::TASK_STATE_SUCCEEDED, {id}));
    if (is_large) updates.tasks.back().row.progress = megabyte;
  }
  const auto store = lead(database);
  for (const Changes* changes : {&inserts, &updates}) {
    // Two are ended by their bytes, and two by their rows.
    EXPECT_EQ(postgres::statements_to_commit(*changes, {}, 1).size(), 5U);
    commit(*store, *changes);
  }
  EXPECT_EQ(scalar(database, "SELECT count(end_time) FROM tasks"), std::int64_t{kTasks});
  EXPECT_EQ(
      scalar(database,
             "SELECT count(*) FROM tasks WHERE length(spec) > 1e6 AND length(progress) > 1e6"),
      std::int64_t{kLargeTasks});
}

TEST_F(Postgres, ACallThatMakesProgressOutlastsTheTimeLimit) {
  const postgres::Statement slow("SELECT length($1), pg_sleep(0.3)", std::string(40'000, 'x'));
  Connection connection(database.with_time_limit(std::chrono::seconds(2)));
  EXPECT_EQ(connection.run(std::vector(8, slow)).front().integer(0), 40'000);
}

TEST_F(Postgres, RetentionKeepsItLevel) {
  const auto store = lead(database);
  Flow flow{*store, 500, true, 1000};
  const auto size_after = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      flow.run(2000);
      run_sql(database, "VACUUM tasks, labels");  // As autovacuum does, once a minute.
    }
    return scalar(database,
                  "SELECT pg_total_relation_size('tasks') + pg_total_relation_size('labels')");
  };
  const std::int64_t settled = size_after(6);
  EXPECT_LT(size_after(10), settled * 3 / 2);
  EXPECT_EQ(scalar(database, "SELECT count(*) FROM labels"), 1000);
}

// A benchmark: see docs/development.md.
TEST_F(Postgres, DISABLED_Rates) {
  struct Work {
    const char* name;
    TaskId tasks;
    TaskId batch;
    bool is_marked;
    std::uint64_t kept;
  };
  for (const Work& work :
       {Work{"1000 to a commit", 100'000, 1000, false, 0},
        Work{"100 to a commit", 50'000, 100, false, 0}, Work{"1 to a commit", 2000, 1, false, 0},
        Work{"1000, pruning", 100'000, 1000, false, 10'000},
        Work{"1000, pruning, request ids, labels", 50'000, 1000, true, 10'000}}) {
    for (const bool has_snapshot : {false, true}) {
      const auto store = lead(emptied(cluster));
      Connection bystander(database);
      if (has_snapshot) hold_snapshot(bystander);
      const auto start = std::chrono::steady_clock::now();
      Flow{*store, work.batch, work.is_marked, work.kept}.run(work.tasks);
      const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
      std::cout << work.name << (has_snapshot ? ", under a snapshot: " : ": ")
                << static_cast<int>(static_cast<double>(work.tasks) / took.count())
                << " tasks a second\n";
      EXPECT_EQ(store->next_id(), work.tasks + 1);
    }
  }
}

}  // namespace
}  // namespace poold::store::test
