// Connections that break, and a database that restarts or freezes.

#include "fixture.h"
#include "proxy.h"

namespace poold::store::test {
namespace {

using Fault = Proxy::Fault;

class BrokenCommit : public Postgres, public ::testing::WithParamInterface<Fault> {
 protected:
  void SetUp() override {
    proxy.set(GetParam());
    ASSERT_EQ(store->commit(changes).outcome, Outcome::kUnknown);
    ASSERT_EQ(scalar(database, "SELECT count(*) FROM tasks"), went_through);
  }

  std::uint64_t successes() const {
    return store->ended_counts("default")[v1::TASK_STATE_SUCCEEDED];
  }

  const bool went_through = GetParam() == Fault::kLoseReply;
  Proxy proxy{cluster.socket()};
  const std::unique_ptr<Store> store =
      lead(Database(url_of(proxy.folder()), database.time_limit()));
  const Changes changes = {.tasks = {succeeded({.id = 1, .request_id = "r"})}};
};

TEST_P(BrokenCommit, IsStoredOnceWhenRepeated) {
  EXPECT_TRUE(store->may_have_request(0, "r"));
  commit(*store, changes);
  EXPECT_THAT(all_ids(*store), ElementsAre(1));
  EXPECT_EQ(successes(), 1);
  prune(*store, kKeepNone);
  EXPECT_FALSE(store->may_have_request(0, "r"));
}

TEST_P(BrokenCommit, IsSettledByPruningToo) {
  EXPECT_EQ(store->expired(kKeepNone, never_in_use).size(), went_through);
  commit(*store, changes);
  EXPECT_EQ(successes(), 1);
}

TEST_P(BrokenCommit, IsNotMistakenForTheNext) {
  commit(*store, {.tasks = {queued({2})}});
  EXPECT_TRUE(store->task(2));
  EXPECT_EQ(store->task(1).has_value(), went_through);
  EXPECT_EQ(store->may_have_request(0, "r"), went_through);
  EXPECT_EQ(successes(), went_through);
}

TEST_P(BrokenCommit, DoesNotHoldUpTheNextLeader) {
  const auto successor = lead(database);
  EXPECT_EQ(store->commit(changes).outcome, Outcome::kFenced);
  EXPECT_EQ(all_ids(*successor).size(), went_through);
}

TEST_P(BrokenCommit, OfAnErasureLeavesTheCountsRight) {
  commit(*store, changes);
  proxy.set(GetParam());
  EXPECT_THROW(prune(*store, kKeepNone), StoreError);
  commit(*store, {.tasks = {queued({2})}});
  EXPECT_EQ(store->task(1).has_value(), !went_through);
  EXPECT_EQ(successes(), !went_through);
}

INSTANTIATE_TEST_SUITE_P(Postgres, BrokenCommit,
                         ::testing::Values(Fault::kLoseCommit, Fault::kLoseReply));

TEST_F(Postgres, ALeaderCarriesOnAfterTheDatabaseRestarts) {
  const Epoch epoch = take_over(database, kLongLease).epoch;
  Election election(database);
  EXPECT_TRUE(election.renew(epoch));
  const auto store = open_store(database, epoch);
  commit(*store, {.tasks = {queued({1})}});
  EXPECT_TRUE(store->task(1));

  cluster.crash();
  const Changes changes = {.tasks = {queued({.id = 2, .request_id = "r"})}};
  const CommitResult result = store->commit(changes);
  EXPECT_EQ(result.outcome, Outcome::kRefused);
  EXPECT_THAT(result.reason, HasSubstr(database.name()));
  EXPECT_FALSE(store->may_have_request(0, "r"));
  EXPECT_THROW(store->task(1), StoreError);
  EXPECT_THROW(election.renew(epoch), StoreError);
  cluster.start();
  commit(*store, changes);
  EXPECT_TRUE(store->task(2));

  // A restart between two calls goes unnoticed.
  cluster.crash();
  cluster.start();
  commit(*store, {.tasks = {queued({3})}});
  EXPECT_THAT(all_ids(*store), ElementsAre(1, 2, 3));
  EXPECT_TRUE(election.renew(epoch));
}

TEST_F(Postgres, AFrozenDatabaseCostsOnlyTheTimeLimit) {
  Proxy proxy(cluster.socket());
  const auto store = open_store(Database(url_of(proxy.folder()), std::chrono::seconds(2)),
                                take_over(database).epoch);
  proxy.set(Fault::kFreeze);
  // Larger than a socket's buffer, so that even sending it cannot finish.
  const Changes changes = {.tasks = {queued({.id = 1, .payload_bytes = 2 << 20})}};
  const CommitResult result = store->commit(changes);
  EXPECT_EQ(result.outcome, Outcome::kUnknown);
  EXPECT_THAT(result.reason, HasSubstr("no answer within 2000 ms"));
  EXPECT_EQ(store->commit(changes).outcome, Outcome::kUnknown);
  proxy.set(Fault::kNone);
  EXPECT_TRUE(
      testing::eventually([&] { return store->commit(changes).outcome == Outcome::kCommitted; }));
  EXPECT_THAT(all_ids(*store), ElementsAre(1));
}

}  // namespace
}  // namespace poold::store::test
