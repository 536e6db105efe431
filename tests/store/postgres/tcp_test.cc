// What matters only across a network: TLS, and names.

#include <dlfcn.h>
#include <netdb.h>

#include "fixture.h"
#include "net/tcp_listener.h"
#include "proxy.h"

// Gives the name two.test two addresses, for libpq too.
extern "C" int getaddrinfo(const char* name, const char* service, const addrinfo* hints,
                           addrinfo** found) {
  const auto real = reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"));
  if (name == nullptr || std::string_view(name) != "two.test") {
    return real(name, service, hints, found);
  }
  const int error = real("127.0.0.2", service, hints, found);
  return error != 0 ? error : real("127.0.0.3", service, hints, &(*found)->ai_next);
}

namespace poold::store::test {
namespace {

Database database_at(const std::string& hosts) {
  return Database("postgresql://admin@" + hosts + "/postgres?sslmode=require&gssencmode=disable");
}

TEST_F(Postgres, AReplyIsReadToTheEndOfItsLastTlsRecord) {
  auto listener = net::listen_on_tcp("127.0.0.1:0");
  const Proxy proxy(cluster.socket(), std::move(listener.socket));
  // Two records, of which the second does not fit into libpq's 16 KiB beside the start of a row.
  Connection connection(database_at(listener.address));
  EXPECT_EQ(connection.query("SELECT repeat('x', 6500) FROM generate_series(1, 5)").size(), 5);
}

TEST_F(Postgres, ThePrimaryIsFoundAfterAStandbyOfTheSameNameAndThenTriedFirst) {
  const Cluster standby(Cluster::StandbyOf{cluster});
  auto listener = net::listen_on_tcp("127.0.0.2:0");
  const std::string port = listener.address.substr(listener.address.find(':'));
  const Proxy first(standby.socket(), std::move(listener.socket));
  const Proxy second(cluster.socket(), net::listen_on_tcp("127.0.0.3" + port).socket);
  const Database named = database_at("two.test" + port);
  EXPECT_EQ(named.hosts().lists().hostaddr, "127.0.0.2,127.0.0.3");
  EXPECT_EQ(scalar(named, "SELECT pg_is_in_recovery()"), 0);
  EXPECT_EQ(named.hosts().lists().hostaddr, "127.0.0.3,127.0.0.2");
}

TEST(PostgresUrl, KeepsEachAddressWithItsNameAndPort) {
  const postgres::HostOrder::Lists lists = database_at("two.test:1,other:2").hosts().lists();
  EXPECT_EQ(lists.host, "two.test,two.test,other");
  EXPECT_EQ(lists.hostaddr, "127.0.0.2,127.0.0.3,");
  EXPECT_EQ(lists.port, "1,1,2");
}

}  // namespace
}  // namespace poold::store::test
