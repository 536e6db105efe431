#pragma once

#include <gmock/gmock.h>

#include "../changes.h"
#include "cluster.h"
#include "eventually.h"
#include "store/postgres/election.h"
#include "store/postgres/postgres_store.h"

namespace poold::store::test {

using postgres::Connection;
using postgres::Database;
using postgres::Election;
using postgres::Epoch;
using postgres::Leadership;
using postgres::open_store;
using postgres::Promotion;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

inline constexpr std::chrono::milliseconds kLongLease = std::chrono::hours(1);
inline constexpr std::chrono::milliseconds kShortLease(1);

inline void run_sql(const Database& database, const std::string& sql) {
  Connection(database).run_script(sql);
}

inline std::int64_t scalar(const Database& database, const char* sql) {
  return Connection(database).query(sql).front().integer(0);
}

inline Database emptied(const Cluster& cluster) {
  run_sql(cluster.database(), "DROP SCHEMA IF EXISTS poold CASCADE");
  return cluster.database();
}

// Waits for the last lease to run out.
inline Leadership take_over(const Database& database,
                            std::chrono::milliseconds lease = kShortLease) {
  Election election(database);
  std::optional<Leadership> won;
  EXPECT_TRUE(
      testing::eventually([&] { return (won = election.acquire("a:1", lease)).has_value(); }));
  return won.value_or(Leadership{});
}

inline std::unique_ptr<Store> lead(const Database& database) {
  return open_store(database, take_over(database).epoch);
}

template <class Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const StoreError& error) {
    return error.what();
  }
  return "no error";
}

// A test that starts with an empty database.
class Postgres : public ::testing::Test {
 protected:
  Cluster& cluster = Cluster::shared();
  const Database database = emptied(cluster);
};

}  // namespace poold::store::test
