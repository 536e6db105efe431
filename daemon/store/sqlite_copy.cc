#include "store/sqlite_copy.h"

#include <fmt/format.h>
#include <sqlite3.h>

#include "common/posix.h"
#include "common/units.h"

namespace poold::store {
namespace {

// About a millisecond, for which commits wait.
constexpr int kPagesPerCopyStep = 128;
// The copy must not take the space that commits need.
constexpr std::uint64_t kRoomBesideCopy = 16 << 20;

class SqliteCopy final : public Copy {
 public:
  SqliteCopy(Connection& source, const std::filesystem::path& file) : target_(file) {
    // It is only a draft, and is of no use after a crash.
    target_.run_script("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
    backup_.reset(sqlite3_backup_init(target_.handle(), "main", source.handle(), "main"));
    if (!backup_) target_.fail();
  }

  bool step() override {
    const int result = sqlite3_backup_step(backup_.get(), kPagesPerCopyStep);
    if (result == SQLITE_OK || result == SQLITE_DONE) return result == SQLITE_OK;
    throw StoreError(fmt::format("cannot copy the database to {}: {}", target_.file().string(),
                                 sqlite3_errstr(result)));
  }

 private:
  Connection target_;
  std::unique_ptr<sqlite3_backup, int (*)(sqlite3_backup*)> backup_{nullptr,
                                                                    &sqlite3_backup_finish};
};

}  // namespace

std::unique_ptr<Copy> begin_copy_of(Connection& source, const std::filesystem::path& folder) {
  const std::uint64_t needed =
      source.scalar("PRAGMA page_count") * source.scalar("PRAGMA page_size") + kRoomBesideCopy;
  const std::uint64_t available = std::filesystem::space(folder.parent_path()).available;
  if (available < needed) {
    throw StoreError(fmt::format("a copy of the database needs {} free in {}, which has {}",
                                 format_size(needed), folder.parent_path().string(),
                                 format_size(available)));
  }
  make_private_folders(folder);
  const std::filesystem::path file = folder / source.file().filename();
  write_file(file, "");
  return std::make_unique<SqliteCopy>(source, file);
}

}  // namespace poold::store
