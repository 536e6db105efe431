#include <gmock/gmock.h>

#include "changes.h"
#include "scratch_folder.h"
#include "store/schema.h"
#include "store/sqlite_store.h"

namespace poold::store::test {
namespace {

Migration script(const char* sql) {
  return [sql](Connection& database) { database.run_script(sql); };
}

class Migrations : public ::testing::Test {
 protected:
  void SetUp() override {
    commit(*open_sqlite(folder.path), {.tasks = {queued({1}), queued({2})}});
  }

  // That many steps beyond the format 2 that SetUp() leaves.
  void climb(std::size_t steps) {
    prepare_database(folder.path, std::span(ladder).first(1 + steps));
  }
  std::int64_t scalar(const char* sql) const {
    return Connection(folder.path / "poold.db").scalar(sql);
  }
  auto is_refused_with(const char* text) {
    return ::testing::ThrowsMessage<StoreError>(::testing::HasSubstr(text));
  }

  testing::ScratchFolder folder;
  std::vector<Migration> ladder = {
      nullptr,
      script("ALTER TABLE tasks ADD COLUMN weight INTEGER DEFAULT 1"),
      script("UPDATE tasks SET weight = weight + 10"),
  };
};

TEST_F(Migrations, EachStepRunsOnceAndInOrder) {
  climb(1);
  EXPECT_EQ(scalar("PRAGMA user_version"), 3);
  climb(2);
  climb(2);
  EXPECT_EQ(scalar("PRAGMA user_version"), 4);
  EXPECT_EQ(scalar("SELECT sum(weight) FROM tasks"), 22);
}

TEST_F(Migrations, ANewStoreClimbsTheWholeLadder) {
  const testing::ScratchFolder empty;
  Connection database(prepare_database(empty.path, ladder));
  EXPECT_EQ(database.scalar("PRAGMA user_version"), 4);
  EXPECT_EQ(database.scalar("SELECT count(weight) FROM tasks"), 0);
}

TEST_F(Migrations, AStepThatFailsHalfWayUndoesEveryStep) {
  ladder.push_back(script("DELETE FROM tasks; INSERT INTO missing VALUES (1)"));
  EXPECT_THAT([&] { climb(3); }, is_refused_with("from format 2, which it keeps"));
  EXPECT_THAT(all_ids(*open_sqlite(folder.path)), ::testing::ElementsAre(1, 2));
  climb(2);
  EXPECT_EQ(scalar("SELECT sum(weight) FROM tasks"), 22);
}

TEST_F(Migrations, SoDoesACrashHalfWay) {
  const testing::ScratchFolder as_left;
  ladder.emplace_back([&](Connection& database) {
    // More than the cache holds, so that a part of it is in the log.
    database.run_script("UPDATE tasks SET spec = zeroblob(4000000)");
    std::filesystem::copy(folder.path, as_left.path);
  });
  climb(3);
  EXPECT_EQ(open_sqlite(as_left.path)->task(1).value_or(TaskRow{}).spec, queued({1}).row.spec);
}

TEST_F(Migrations, ANullStepIsLeftToTheFirstCommit) {
  Connection(folder.path / "poold.db").run_script("PRAGMA user_version = 1");
  EXPECT_THAT(all_ids(*open_sqlite(folder.path)), ::testing::ElementsAre(1, 2));
  EXPECT_EQ(scalar("PRAGMA user_version"), 1);
  commit(*open_sqlite(folder.path), {.tasks = {queued({3})}});
  EXPECT_EQ(scalar("PRAGMA user_version"), 2);
}

TEST_F(Migrations, ThereIsNoWayDown) {
  climb(2);
  EXPECT_THAT([&] { climb(1); }, is_refused_with("has format 4, from a newer poold"));
  EXPECT_EQ(scalar("PRAGMA user_version"), 4);
}

}  // namespace
}  // namespace poold::store::test
