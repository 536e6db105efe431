#include "store/sqlite_store.h"

#include "store/forwarding_store.h"
#include "store/reader.h"
#include "store/schema.h"
#include "store/sqlite_copy.h"
#include "store/writer.h"

namespace poold::store {
namespace {

struct SqliteParts {
  explicit SqliteParts(const std::filesystem::path& file) : writer(file, summary), reader(file) {}

  Summary summary;
  Writer writer;
  Reader reader;
};

class SqliteStore final : public ForwardingStore<SqliteParts> {
 public:
  using ForwardingStore::ForwardingStore;

  bool shrink() override { return parts().writer.shrink(); }
  std::unique_ptr<Copy> begin_copy(const std::filesystem::path& folder) override {
    return begin_copy_of(parts().writer.connection(), folder);
  }
};

}  // namespace

std::unique_ptr<Store> open_sqlite(const std::filesystem::path& state_dir) {
  return std::make_unique<SqliteStore>(prepare_database(state_dir, migrations()));
}

}  // namespace poold::store
