#include "import.h"

#include <fmt/format.h>

#include "common/text.h"
#include "common/units.h"
#include "failover/identity.h"
#include "rpc/auth/certificate.h"
#include "store/postgres/import.h"

namespace poold {
namespace {

// The certificate that the daemon made for itself, which its clients and nodes have copies of.
store::RecordChanges identity_of(const std::filesystem::path& state_dir) {
  const config::Tls files{state_dir / "tls/server.crt", state_dir / "tls/server.key"};
  if (!std::filesystem::exists(files.cert) || !std::filesystem::exists(files.key)) return {};
  const rpc::KeyPair pair = rpc::read_key_pair(files);
  rpc::check_key_pair(pair, files);
  stored::Identity identity;
  identity.set_imported_certificate(pair.chain);
  identity.set_imported_key(pair.key);
  return {{{store::RecordKind::kFleet, failover::kIdentityRecord}, identity.SerializeAsString()}};
}

int fail_import(const std::exception& error, int status) {
  fmt::print(stderr, "poold: {}\n", printable(error.what()));
  return status;
}

}  // namespace

int import_state(const config::CommandLine& command_line) {
  config::Settings settings;
  try {
    settings = command_line.load();
    if (!config::shares_store(settings)) throw std::invalid_argument("--import needs --store");
  } catch (const std::invalid_argument& error) {
    return fail_import(error, config::kBadUsageStatus);
  }
  try {
    const std::filesystem::path& folder = command_line.import_from.value();
    const store::postgres::Database database(settings.store.url);
    const auto [tasks, bytes] =
        store::postgres::import_state_folder(database, folder, identity_of(folder));
    fmt::print("imported {} tasks and {} of output files into {}\n", tasks, format_size(bytes),
               database.name());
    return 0;
  } catch (const std::exception& error) {
    return fail_import(error, 1);
  }
}

}  // namespace poold
