// The lease, fencing, and the promotion of a standby.

#include "common/cleanup.h"
#include "fixture.h"

namespace poold::store::test {
namespace {

TEST_F(Postgres, OneServerHoldsTheLeaseUntilItLetsGo) {
  Election first(database);
  Election second(database);
  EXPECT_FALSE(second.leader());
  const Leadership won = first.acquire("first:1", kLongLease).value_or(Leadership{});
  EXPECT_EQ(won.promotion, Promotion::kNone);
  EXPECT_FALSE(second.acquire("second:2", kLongLease));
  EXPECT_TRUE(first.renew(won.epoch));
  const postgres::Leader leader = second.leader().value_or(postgres::Leader{});
  EXPECT_EQ(leader.address, "first:1");
  EXPECT_EQ(leader.epoch, won.epoch);
  EXPECT_GT(leader.time_left, kLongLease / 2);
  EXPECT_LE(leader.time_left, kLongLease);

  first.release(won.epoch);
  EXPECT_FALSE(second.leader());
  EXPECT_FALSE(first.renew(won.epoch));
  EXPECT_GT(second.acquire("second:2", kLongLease).value_or(Leadership{}).epoch, won.epoch);
  first.release(won.epoch);
  EXPECT_EQ(first.leader().value_or(postgres::Leader{}).address, "second:2");
}

TEST_F(Postgres, ALeaseThatHasRunOutIsRenewedUnlessItWasTaken) {
  const Epoch epoch = take_over(database, kLongLease).epoch;
  Election election(database);
  const std::string run_out = "UPDATE lease SET expires = now()";
  run_sql(database, run_out);
  EXPECT_FALSE(election.leader());
  EXPECT_TRUE(election.renew(epoch));
  EXPECT_TRUE(election.leader());
  run_sql(database, run_out);
  take_over(database);
  EXPECT_FALSE(election.renew(epoch));
}

TEST_F(Postgres, ADeposedLeaderWritesNothing) {
  const Epoch old_epoch = take_over(database).epoch;
  const auto deposed = open_store(database, old_epoch);
  commit(*deposed, {.tasks = {succeeded({1})}});
  const auto successor = lead(database);
  const Changes late = {.tasks = {queued({2})}, .records = {{{RecordKind::kPool, "p"}, "x"}}};
  // It may learn first only that its connection has gone.
  const Outcome outcome = deposed->commit(late).outcome;
  EXPECT_EQ(outcome == Outcome::kUnknown ? deposed->commit(late).outcome : outcome,
            Outcome::kFenced);
  EXPECT_EQ(deposed->commit({}).outcome, Outcome::kFenced);
  EXPECT_THROW(deposed->erase(std::array{Expired{1}}), StoreError);
  EXPECT_THAT(error_of([&] { open_store(database, old_epoch); }), HasSubstr("taken over"));
  commit(*successor, {.tasks = {queued({3})}});
  EXPECT_THAT(all_ids(*successor), ElementsAre(1, 3));
  EXPECT_THAT(successor->records(RecordKind::kPool), IsEmpty());
}

TEST_F(Postgres, TheFenceHoldsEvenIfTheOldConnectionSurvives) {
  const auto deposed = lead(database);
  run_sql(database, "UPDATE fence SET term = term + 1");
  EXPECT_EQ(deposed->commit({.tasks = {queued({1})}}).outcome, Outcome::kFenced);
  EXPECT_THAT(all_ids(*deposed), IsEmpty());
}

TEST_F(Postgres, ALeaderIsFencedByADatabaseThatHasForgottenItsCommits) {
  const auto store = lead(database);
  commit(*store, {.tasks = {queued({1})}});
  run_sql(database, "UPDATE fence SET sequence = sequence - 1");
  EXPECT_EQ(store->commit({.tasks = {queued({2})}}).outcome, Outcome::kRefused);
  EXPECT_EQ(store->commit({.tasks = {queued({2})}}).outcome, Outcome::kFenced);
  EXPECT_THAT(all_ids(*store), ElementsAre(1));
}

Database either_of(const Cluster& first, const Cluster& second) {
  return Database(url_of(first.folder().string() + "," + second.folder().string()),
                  first.database().time_limit());
}

TEST_F(Postgres, APromotedAsynchronousStandbyStartsAnEpochAndSkipsIds) {
  const Epoch old_epoch = take_over(database).epoch;
  commit(*open_store(database, old_epoch), {.tasks = {queued({1})}});
  Cluster standby(Cluster::StandbyOf{cluster});
  standby.crash();
  const Database both = either_of(cluster, standby);
  const Epoch forgotten_epoch = take_over(both).epoch;
  const auto old_leader = open_store(both, forgotten_epoch);
  commit(*old_leader, {.tasks = {queued({2})}, .next_id = 5000});
  cluster.crash();
  Cleanup restart([&] { cluster.start(); });
  standby.start();
  standby.promote();

  EXPECT_EQ(old_leader->commit({.tasks = {queued({3})}}).outcome, Outcome::kFenced);
  EXPECT_THROW(old_leader->task(1), StoreError);
  Election election(both);
  EXPECT_FALSE(election.renew(old_epoch));
  const Leadership first = take_over(both);
  EXPECT_EQ(first.epoch.term, forgotten_epoch.term);
  EXPECT_GT(first.epoch, forgotten_epoch);
  EXPECT_EQ(first.promotion, Promotion::kAsynchronous);
  // That leader died before it could act on the promotion.
  const Leadership second = take_over(both);
  EXPECT_EQ(second.promotion, Promotion::kAsynchronous);
  election.acknowledge_promotion(second.epoch);
  const Leadership third = take_over(both);
  EXPECT_EQ(third.promotion, Promotion::kNone);
  const auto store = open_store(both, third.epoch);
  EXPECT_THAT(all_ids(*store), ElementsAre(1));
  EXPECT_EQ(store->next_id(), 2 + Election::kIdsPerTimeline);

  restart = {};
  standby.crash();
  EXPECT_THAT(store->commit({.tasks = {queued({4})}}).reason, HasSubstr("old primary"));
  EXPECT_THAT(error_of([&] { election.acquire("a:1", kShortLease); }), HasSubstr("old primary"));
}

TEST_F(Postgres, ANewTimelineWaitsOutAWholeLease) {
  take_over(database, kLongLease);
  run_sql(database, "UPDATE lease SET expires = now(), timeline = 0, seen_timeline = 0");
  EXPECT_FALSE(Election(database).acquire("a:1", kShortLease));
}

void require_standby(const Database& database, const std::string& names) {
  Connection connection(database);
  connection.run_script("ALTER SYSTEM SET synchronous_standby_names = '" + names + "'");
  connection.run_script("SELECT pg_reload_conf()");
  ASSERT_TRUE(testing::eventually([&] {
    return connection.query("SHOW synchronous_standby_names").front().bytes(0) == names;
  }));
}

TEST_F(Postgres, ACommitCountsOnlyOnceASynchronousStandbyHasIt) {
  Cluster standby(Cluster::StandbyOf{cluster});
  require_standby(database, "*");
  const Cleanup restore([&] { require_standby(database, ""); });
  const auto store = lead(database);
  standby.crash();
  const Changes changes = {.tasks = {queued({1})}};
  {
    const std::jthread canceller([&] {
      Connection connection(database);
      const char* cancel =
          "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep' "
          "AND application_name = 'poold'";
      EXPECT_TRUE(testing::eventually([&] { return !connection.query(cancel).empty(); }));
    });
    EXPECT_EQ(store->commit(changes).outcome, Outcome::kUnknown);
  }
  standby.start();
  commit(*store, changes);
  standby.promote();
  const Leadership won = take_over(standby.database());
  EXPECT_EQ(won.promotion, Promotion::kSynchronous);
  EXPECT_THAT(all_ids(*open_store(standby.database(), won.epoch)), ElementsAre(1));
}

}  // namespace
}  // namespace poold::store::test
