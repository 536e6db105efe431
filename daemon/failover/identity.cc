#include "failover/identity.h"

#include <random>

#include "common/posix.h"
#include "rpc/auth/certificate.h"
#include "rpc/auth/tokens.h"
#include "store/error.h"

namespace poold::failover {
namespace {

stored::Identity stored_identity(const FleetRecords& records) {
  stored::Identity identity;
  const auto found = records.find(kIdentityRecord);
  if (found != records.end() && !identity.ParseFromString(found->second)) {
    throw store::unreadable("the servers' identity");
  }
  return identity;
}

std::filesystem::path token_file_of(const config::Settings& settings) {
  return settings.state_dir / "tls/servers.token";
}

}  // namespace

std::optional<stored::Identity> identity_in(const FleetRecords& records) {
  stored::Identity identity = stored_identity(records);
  if (identity.store_id() == 0) return {};
  return identity;
}

stored::Identity completed_identity(const FleetRecords& records) {
  stored::Identity identity = stored_identity(records);
  if (identity.store_id() != 0) return identity;
  std::random_device random;
  identity.set_store_id(std::uniform_int_distribution<std::uint64_t>(1)(random));
  identity.set_servers_secret(rpc::new_secret());
  const rpc::KeyPair authority = rpc::make_authority();
  identity.set_certificate(authority.chain);
  identity.set_key(authority.key);
  return identity;
}

void install_identity(const config::Settings& settings, const stored::Identity& identity) {
  rpc::issue_certificate(settings, {identity.certificate(), identity.key()},
                         {identity.imported_certificate(), identity.imported_key()});
  if (try_read_file(token_file_of(settings)) == identity.servers_secret()) return;
  rpc::replace_file(token_file_of(settings), identity.servers_secret());
}

config::Join join_for(const config::Settings& settings, const std::string& leader) {
  return {.addresses = {leader},
          .ca_cert = !settings.join.ca_cert.empty() ? settings.join.ca_cert
                     : !settings.tls.cert.empty()   ? settings.tls.cert
                                                    : rpc::certificate_for_clients(settings),
          .token_file = token_file_of(settings),
          // The leader replaces these with the pools of the attempts that it has here.
          .pools = {config::kDefaultPool}};
}

}  // namespace poold::failover
