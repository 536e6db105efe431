#include "store/postgres/roster.h"

#include "fixture.h"
#include "store/postgres/schema.h"

namespace poold::store::test {
namespace {

using postgres::Roster;

std::int64_t present_format() { return std::ssize(postgres::migrations()); }

TEST_F(Postgres, AMigrationWaitsForEveryOlderServerAndForTheLease) {
  Roster newer(database, "b", present_format() + 1, kLongLease);
  EXPECT_FALSE(newer.must_wait_to_migrate()) << "there is no schema yet";

  Election election(database);
  Roster older(database, "a", present_format(), kLongLease);
  EXPECT_EQ(older.attend().others, 1);
  EXPECT_FALSE(older.must_wait_to_migrate());
  EXPECT_TRUE(newer.must_wait_to_migrate());

  const Epoch epoch = take_over(database, kLongLease).epoch;
  older.leave();
  EXPECT_TRUE(testing::eventually([&] { return newer.attend().others == 0; }));
  EXPECT_TRUE(newer.must_wait_to_migrate());
  election.release(epoch);
  EXPECT_FALSE(newer.must_wait_to_migrate());
}

TEST_F(Postgres, ASilentServerLosesItsEntryAndItsName) {
  Roster silent(database, "a", present_format(), std::chrono::milliseconds(500));
  Roster namesake(database, "a", present_format(), kLongLease);
  EXPECT_FALSE(silent.attend().has_namesake);
  EXPECT_TRUE(testing::eventually([&] { return !namesake.attend().has_namesake; }));
  EXPECT_TRUE(silent.attend().has_namesake);
}

}  // namespace
}  // namespace poold::store::test
