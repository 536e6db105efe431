// The SQLite store's files, and what it does when they cannot grow or be synced.

#include <gmock/gmock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "any_store.h"
#include "changes.h"
#include "scratch_folder.h"
#include "store/sqlite_store.h"

namespace {

int syncs = 0;
int syncs_to_fail = 0;
off64_t room_for_log = 0;  // Zero means plenty.

int sync_or_fail(int fd) {
  ++syncs;
  if (syncs_to_fail == 0) return static_cast<int>(syscall(SYS_fdatasync, fd));
  --syncs_to_fail;
  errno = EIO;
  return -1;
}

}  // namespace

// These replace libc's, for SQLite too.
extern "C" int fsync(int fd) { return sync_or_fail(fd); }
extern "C" int fdatasync(int fd) { return sync_or_fail(fd); }
extern "C" ssize_t pwrite64(int fd, const void* data, size_t size, off64_t offset) {
  if (room_for_log > 0 && offset + static_cast<off64_t>(size) > room_for_log &&
      std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(fd)).extension() ==
          ".db-wal") {
    errno = ENOSPC;
    return -1;
  }
  return syscall(SYS_pwrite64, fd, data, size, offset);
}

namespace poold::store::test {
namespace {

class SqliteFiles : public ::testing::Test {
 protected:
  void SetUp() override { commit(*store, {.tasks = {queued({1})}}); }
  void TearDown() override { room_for_log = syncs_to_fail = 0; }

  // What the next server would find if this one were killed now.
  std::vector<TaskId> ids_after_a_crash() const {
    const testing::ScratchFolder copy;
    std::filesystem::copy(folder.path, copy.path);
    return all_ids(*open_sqlite(copy.path));
  }

  std::uintmax_t size_of(const char* file) const { return file_size(folder.path / file); }

  testing::ScratchFolder folder;
  std::unique_ptr<Store> store = open_sqlite(folder.path);
};

TEST_F(SqliteFiles, ACommitTakesOneSync) {
  syncs = 0;
  commit(*store, {.tasks = {moved_to(v1::TASK_STATE_SUCCEEDED, {1}), queued({2})}});
  EXPECT_EQ(syncs, 1);
}

TEST_F(SqliteFiles, ACommitWhoseSyncFailedIsUndoneBeforeItIsRefused) {
  syncs_to_fail = 1;
  const CommitResult result = store->commit({.tasks = {queued({2})}});
  EXPECT_EQ(result.outcome, Outcome::kRefused);
  EXPECT_THAT(result.reason, ::testing::HasSubstr("Input/output error"));
  EXPECT_THAT(ids_after_a_crash(), ::testing::ElementsAre(1));
}

TEST_F(SqliteFiles, WhileItCannotBeUndoneItsFateIsUnknown) {
  const Changes changes{.tasks = {succeeded({2})}};
  syncs_to_fail = 100;
  EXPECT_EQ(store->commit(changes).outcome, Outcome::kUnknown);
  EXPECT_EQ(store->commit(changes).outcome, Outcome::kUnknown);
  syncs_to_fail = 0;
  commit(*store, changes);
  EXPECT_EQ(store->ended_counts("default")[v1::TASK_STATE_SUCCEEDED], 1);
  EXPECT_THAT(ids_after_a_crash(), ::testing::ElementsAre(1, 2));
}

TEST_F(SqliteFiles, AProbeFailsWhileSyncsDo) {
  commit(*store, {});
  syncs_to_fail = 1;
  EXPECT_EQ(store->commit({}).outcome, Outcome::kRefused);
}

TEST_F(SqliteFiles, ALogThatCannotGrowIsEnoughToFreeSpace) {
  // The request ids are scattered, so that a slice touches many pages of their index.
  commit_each(*store, 2, 3000, [](TaskId id) {
    return succeeded(
        {.id = id, .request_id = std::to_string(id * 7919 % 3001) + std::string(200, '.')});
  });
  commit(*store, {.tasks = {queued({.id = 3001, .payload_bytes = 500'000})}});
  room_for_log = 256 << 10;
  const CommitResult result =
      store->commit({.tasks = {queued({.id = 3002, .payload_bytes = 300'000})}});
  EXPECT_EQ(result.outcome, Outcome::kRefused);
  EXPECT_THAT(result.reason, ::testing::HasSubstr("full"));

  prune(*store, kKeepNone);
  while (store->shrink()) {
  }
  EXPECT_LT(size_of("poold.db"), 600'000);
  EXPECT_EQ(store->ended_counts("default"), StateCounts{});
  room_for_log = 0;
  EXPECT_THAT(ids_after_a_crash(), ::testing::ElementsAre(1, 3001));
}

TEST_F(SqliteFiles, TheLogStaysSmallAndPrunedSpaceIsGivenBack) {
  for (TaskId id = 2; id < 32; ++id) {
    commit(*store, {.tasks = {succeeded({.id = id, .payload_bytes = 1 << 20})}});
  }
  EXPECT_LT(size_of("poold.db-wal"), 6 << 20);
  prune(*store, {0, 1, UINT64_MAX});
  int slices = 1;
  while (store->shrink()) ++slices;
  EXPECT_GT(slices, 10);
  EXPECT_LT(size_of("poold.db") + size_of("poold.db-wal"), 2 << 20);
  EXPECT_THAT(ids_after_a_crash(), ::testing::ElementsAre(1, 31));

  syncs = 0;
  EXPECT_FALSE(store->shrink());
  EXPECT_EQ(syncs, 0);
}

INSTANTIATE_TEST_SUITE_P(Sqlite, AnyStore, ::testing::Values(&open_sqlite));

}  // namespace
}  // namespace poold::store::test
