#include "store/write_connection.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sqlite3.h>

#include <thread>

#include "common/cleanup.h"
#include "store/schema.h"

namespace poold::store {
namespace {

using Cause = SqliteError::Cause;

// A checkpoint costs three syncs, and the commit behind it waits while it copies each page that has
// changed. Small commits change the same few pages again and again, so more of them can go by.
constexpr int kPagesPerCheckpoint = 256;
constexpr int kPagesOfSmallCommit = 12;
constexpr int kPagesPerCheckpointIfAllSmall = 1000;
// A busy log keeps this size, as a sync that need not record a new size takes half the time.
constexpr std::int64_t kBusyLogBytes = 8 << 20;
constexpr std::int64_t kIdleLogBytes = 512 << 10;
// Enough to erase the largest task, and to record the ends of a few thousand small ones.
constexpr std::int64_t kLogReserveBytes = 2 << 20;
constexpr std::int64_t kHeadroomBytes = 1 << 20;
constexpr std::int64_t kAllocationStep = 256 << 10;

// False if the disk is full. A file system that cannot allocate ahead goes without.
bool allocate(const Fd& file, std::int64_t from, std::int64_t to) {
  int result = 0;
  do {
    result = fallocate(file.get(), FALLOC_FL_KEEP_SIZE, from, to - from);
  } while (result != 0 && errno == EINTR);
  return result == 0 || (errno != ENOSPC && errno != EDQUOT);
}

// Readers keep a snapshot for a few milliseconds. A checkpoint does not wait for longer ones.
int await_readers(void* /*context*/, int tries) {
  if (tries >= 25) return 0;
  std::this_thread::sleep_for(std::chrono::microseconds(150));
  return 1;
}

int note_log_size(void* log_pages, sqlite3* /*handle*/, const char* /*name*/, int pages) {
  *static_cast<int*>(log_pages) = pages;
  return SQLITE_OK;
}

}  // namespace

WriteConnection::WriteConnection(const std::filesystem::path& file)
    : database_file_(open_file(file, O_RDWR)), database_(file) {
  database_.run_script(fmt::format(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;"
      "PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = {}; SELECT * FROM ids;",
      kBusyLogBytes));
  page_size_ = database_.scalar("PRAGMA page_size");
  log_file_ = open_file(file.string() + "-wal", O_RDWR);
  sqlite3_busy_handler(database_.handle(), &await_readers, nullptr);
  // This also turns SQLite's own checkpoints off.
  sqlite3_wal_hook(database_.handle(), &note_log_size, &log_pages_);
  // The last server may have died between writing a commit and syncing it. That commit is visible
  // now, so it must be safe before anything is done on the strength of it.
  check(fdatasync(log_file_.get()), fmt::format("cannot sync {}-wal", file.string()));
  try {
    checkpoint();
  } catch (const SqliteError&) {
    // The store can be read all the same, and the first write tries again.
  }
}

void WriteConnection::write(Purpose purpose, const std::function<void()>& body) try {
  is_trimmed_ = false;
  try {
    if (log_pages_ >= next_checkpoint_) checkpoint();
  } catch (const SqliteError&) {
    if (purpose >= Purpose::kNewWork) throw;  // Nothing else would bound the log.
  }
  try {
    write_once(purpose, body);
  } catch (const SqliteError& error) {
    // It may fit once the log starts from its beginning.
    if (error.cause != Cause::kDiskFull || log_pages_ <= 1 || !checkpoint()) throw;
    write_once(purpose, body);
  }
} catch (const SqliteError& error) {
  recover_from(error);
  throw;
}

void WriteConnection::write_once(Purpose purpose, const std::function<void()>& body) {
  const int log_pages_before = log_pages_;
  bool is_committing = false;
  try {
    database_.transaction([&] {
      if (!has_written_format_) write_format();
      body();
      require_room(purpose);
      is_committing = true;
    });
  } catch (const SqliteError& error) {
    // If a write failed, the log lacks the transaction's last page. After any other failure, as of
    // the sync, the transaction may be whole there, and the next start would take it for committed.
    is_in_doubt_ |=
        is_committing && error.cause != Cause::kDiskFull && error.cause != Cause::kWriteFailed;
    throw;
  }
  has_written_format_ = true;
  // What reaches the log takes the failed transaction's place there, and breaks its checksums.
  if (log_pages_ != log_pages_before) is_in_doubt_ = false;
  if (log_pages_ - log_pages_before > kPagesOfSmallCommit) {
    next_checkpoint_ = std::min(next_checkpoint_, log_pages_before + kPagesPerCheckpoint);
  }
}

// prepare_database() may have left this to the first commit.
void WriteConnection::write_format() {
  database_.run_script(fmt::format("PRAGMA user_version = {}", 1 + migrations().size()));
}

// The smallest transaction that reaches the log: the first page, as it is.
void WriteConnection::write_nothing() {
  write_once(Purpose::kFreeSpace, [this] { write_format(); });
}

void WriteConnection::recover_from(const SqliteError& error) noexcept {
  try {
    if (is_in_doubt_) write_nothing();
    // The failed transaction has taken whatever space there was.
    if (error.cause == Cause::kDiskFull) trim_log_to(kLogReserveBytes);
  } catch (const std::exception&) {
    // The first error is the one to report.
  }
}

void WriteConnection::require_room(Purpose purpose) {
  if (purpose == Purpose::kFreeSpace) return;
  const std::int64_t size = database_.scalar("PRAGMA page_count") * page_size_;
  std::int64_t headroom = purpose >= Purpose::kNewWork ? kHeadroomBytes : 0;
  // More than is ever allocated ahead, so that on a full disk a probe cannot pass by luck.
  if (purpose == Purpose::kProbe) headroom += 2 * kAllocationStep;
  if (size + headroom <= allocated_bytes_) return;
  headroom -= std::min(headroom, database_.scalar("PRAGMA freelist_count") * page_size_);
  if (!allocate_database(size + headroom)) {
    throw SqliteError(Cause::kDiskFull, database_.file().string() + ": the disk is full");
  }
}

bool WriteConnection::allocate_database(std::int64_t bytes) {
  if (bytes <= allocated_bytes_) return true;
  const std::int64_t rounded = (bytes + kAllocationStep - 1) / kAllocationStep * kAllocationStep;
  if (!allocate(database_file_, allocated_bytes_, rounded)) return false;
  allocated_bytes_ = rounded;
  return true;
}

// SQLite has just truncated a file, which frees what was allocated beyond its end.
void WriteConnection::allocate_reserves() {
  allocate(log_file_, 0, kLogReserveBytes);
  allocated_bytes_ = std::max<std::int64_t>(lseek(database_file_.get(), 0, SEEK_END), 0);
  allocate_database(allocated_bytes_ + kHeadroomBytes);
}

// Copies the log into the database. True if the next transaction will start the log afresh.
bool WriteConnection::checkpoint() {
  const Cleanup reallocate([this] { allocate_reserves(); });
  const int result = sqlite3_wal_checkpoint_v2(database_.handle(), "main",
                                               SQLITE_CHECKPOINT_RESTART, nullptr, nullptr);
  if (result != SQLITE_OK && result != SQLITE_BUSY) database_.fail();
  if (result == SQLITE_OK) log_pages_ = 0;
  next_checkpoint_ =
      log_pages_ + (result == SQLITE_OK ? kPagesPerCheckpointIfAllSmall : kPagesPerCheckpoint);
  return result == SQLITE_OK;
}

// SQLite cuts the log to its limit at the first commit after a checkpoint. To cut it to nothing
// would give up the reserve, and to cut it by hand would leave old commits to be replayed.
bool WriteConnection::trim_log_to(std::int64_t bytes) {
  if (!checkpoint()) return false;
  const auto limit_log = [this](std::int64_t limit) {
    sqlite3_exec(database_.handle(), fmt::format("PRAGMA journal_size_limit = {}", limit).c_str(),
                 nullptr, nullptr, nullptr);
  };
  limit_log(bytes);
  const Cleanup restore([&] { limit_log(kBusyLogBytes); });
  write_nothing();
  allocate_reserves();
  return true;
}

bool WriteConnection::trim() {
  if (!is_trimmed_) is_trimmed_ = trim_log_to(kIdleLogBytes);
  return is_trimmed_;
}

}  // namespace poold::store
