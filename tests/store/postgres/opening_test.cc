// Reaching the database, and making or migrating its schema.

#include <latch>
#include <thread>

#include "../any_store.h"
#include "common/posix.h"
#include "fixture.h"
#include "store/postgres/schema.h"

namespace poold::store::test {
namespace {

using postgres::migrations;
using postgres::prepare_schema;
using ::testing::AllOf;
using ::testing::Not;

std::unique_ptr<Store> open_postgres(const std::filesystem::path& folder) {
  if (std::filesystem::is_empty(folder)) emptied(Cluster::shared());
  write_file(folder / "opened", "");
  return lead(Cluster::shared().database());
}

INSTANTIATE_TEST_SUITE_P(Postgres, AnyStore, ::testing::Values(&open_postgres));

std::string error_of_url(const std::string& url) {
  return error_of([&] { prepare_schema(Database(url)); });
}

TEST_F(Postgres, ServersThatStartAtOnceMakeOneSchemaAndOneLeader) {
  constexpr int kServers = 4;
  std::latch ready(kServers);
  std::atomic<int> leaders = 0;
  std::vector<std::jthread> servers(kServers);
  for (std::jthread& server : servers) {
    server = std::jthread([&] {
      ready.arrive_and_wait();
      EXPECT_NO_THROW(leaders += Election(database).acquire("a:1", kLongLease).has_value());
    });
  }
  servers.clear();
  EXPECT_EQ(leaders, 1);
  EXPECT_EQ(scalar(database, "SELECT count(*) FROM poold_format"), 1);
}

TEST_F(Postgres, AWrongAddressIsNamed) {
  const std::string nowhere = cluster.folder() / "nowhere";
  EXPECT_THAT(error_of_url(url_of(nowhere, "admin:hunter2")),
              AllOf(HasSubstr(nowhere), HasSubstr("No such file"), Not(HasSubstr("hunter2"))));
}

TEST_F(Postgres, AUserNeedsItsPasswordAndNoMoreThanAnEmptySchema) {
  run_sql(database, "DROP ROLE IF EXISTS app; CREATE ROLE app LOGIN PASSWORD 'p@ss'");
  EXPECT_THAT(error_of_url(url_of(cluster.folder(), "app:hunter2")),
              AllOf(HasSubstr("password authentication failed"), Not(HasSubstr("hunter2"))));
  const Database as_app(url_of(cluster.folder(), "app:p%40ss"));
  EXPECT_THAT(error_of_url(as_app.url()), HasSubstr("permission denied"));
  run_sql(database, "CREATE SCHEMA poold AUTHORIZATION app");
  const auto first = lead(as_app);
  commit(*first, {.tasks = {queued({1})}});
  EXPECT_THAT(all_ids(*lead(as_app)), ElementsAre(1));
}

TEST(PostgresUrl, HasItsHostsTriedFromTheLatestPrimary) {
  const Database database("postgresql:///db?host=a,b,c&hostaddr=127.0.0.1,,127.0.0.3&port=7");
  database.with_time_limit(kShortLease).hosts().put_first({.place = 1}, /*timeline=*/2);
  database.hosts().put_first({.place = 2}, /*timeline=*/1);
  const postgres::HostOrder::Lists lists = database.hosts().lists();
  EXPECT_EQ(lists.host, "b,c,a");
  EXPECT_EQ(lists.hostaddr, ",127.0.0.3,127.0.0.1");
  EXPECT_EQ(lists.port, "7");
}

TEST(PostgresUrl, IsNotQuotedIfMalformed) {
  for (const char* url :
       {"postgresql://u:hunter2%zz@host/db", "postgresql://u:x@hunter2@host/db",
        "postgresql://u:1/hunter2@host/db", "postgresql://u:hunter2/db",
        "postgres://u:hunter2@[::1", "postgresql://host/db?password=x&hunter2",
        "postgresql://host?password=hunter2@x", "mysql://u:hunter2@host/db", ""}) {
    EXPECT_THAT(error_of([&] { return Database(url); }),
                AllOf(HasSubstr("malformed"), Not(HasSubstr("hunter2"))))
        << url;
  }
  EXPECT_EQ(Database("postgresql://u:hunter2@a:1,b/db").name(),
            "the PostgreSQL database \"db\" at a,b");
}

TEST_F(Postgres, AForeignSchemaIsLeftAlone) {
  run_sql(database, "CREATE SCHEMA poold; CREATE TABLE poold.swimmers (name text)");
  EXPECT_THAT(error_of_url(database.url()), HasSubstr("not a poold store"));
  EXPECT_EQ(scalar(database, "SELECT count(*) FROM pg_tables WHERE schemaname = 'poold'"), 1);
}

TEST_F(Postgres, AMigrationIsWholeAndCannotBeReadByAnOlderServer) {
  commit(*lead(database), {.tasks = {queued({1})}});
  std::vector<const char*> ladder(migrations().begin(), migrations().end());
  ladder.push_back("ALTER TABLE tasks ADD extra integer DEFAULT 7");
  ladder.push_back("SELECT 1 / 0");
  EXPECT_THAT(error_of([&] { prepare_schema(database, ladder); }),
              AllOf(HasSubstr("which it keeps"), HasSubstr("division by zero")));
  EXPECT_THAT(all_ids(*lead(database)), ElementsAre(1));

  ladder.back() = "UPDATE tasks SET extra = extra + 1";
  prepare_schema(database, ladder);
  prepare_schema(database, ladder);
  EXPECT_EQ(scalar(database, "SELECT extra FROM tasks"), 8);
  EXPECT_THAT(error_of_url(database.url()), HasSubstr("from a newer poold"));
}

}  // namespace
}  // namespace poold::store::test
