#include "store/postgres/postgres_store.h"

#include "store/forwarding_store.h"
#include "store/postgres/archive.h"
#include "store/postgres/reader.h"
#include "store/postgres/writer.h"

namespace poold::store::postgres {
namespace {

struct PostgresParts {
  PostgresParts(const Database& database, Epoch epoch)
      : writer(database, epoch, summary),
        connections(database, epoch.timeline),
        output_table(connections, epoch) {}

  Summary summary;
  Writer writer;
  ConnectionPool connections;
  Reader reader{connections};
  OutputTable output_table;
};

class PostgresStore final : public ForwardingStore<PostgresParts> {
 public:
  using ForwardingStore::ForwardingStore;

  bool shrink() override { return false; }  // That is autovacuum's job.
  output::Archive* archive() override { return &parts().output_table; }
};

}  // namespace

std::unique_ptr<Store> open_store(const Database& database, Epoch epoch) {
  return std::make_unique<PostgresStore>(database, epoch);
}

}  // namespace poold::store::postgres
