#include "service/backup.h"

#include <fcntl.h>

#include <cinttypes>

#include "model/refusal.h"
#include "output/frames.h"
#include "service/retention.h"
#include "store/sqlite_store.h"

namespace poold::service {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDatabaseName = "poold.db";
constexpr std::size_t kBytesPerPiece = 1 << 20;

fs::path draft_in(const fs::path& state_dir) { return state_dir / "backup-draft"; }

// A later attempt's folder would be mistaken for that of the attempt which follows a restore.
bool knows_attempt(store::Store& store, const std::string& folder_name) {
  model::TaskId id = 0;
  std::size_t attempt = 0;
  if (std::sscanf(folder_name.c_str(), "%" SCNu64 ".%zu", &id, &attempt) != 2) return false;
  const std::optional<store::TaskRow> row = store.task(id);
  model::Owner owner;
  return row && attempt <= model::Progress::decode(row->progress, owner).attempts.size();
}

// A running task drops segments, and at its end its whole folder if it printed little.
std::optional<std::string> read_unless_gone(const fs::path& file) try {
  return read_file(file);
} catch (const std::system_error& error) {
  if (error.code() != std::errc::no_such_file_or_directory) throw;
  return std::nullopt;
}

std::vector<fs::path> names_in(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> names;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    names.push_back(entry.path().filename());
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    throw std::system_error(error, "cannot read " + folder.string());
  }
  return names;
}

}  // namespace

Backup::Backup(Parts parts, fs::path state_dir)
    : parts_(parts),
      state_dir_(std::move(state_dir)),
      pruning_held_(std::make_shared<Cleanup>(parts.retention.hold_for_backup())) {}

// To free a large file takes a while. The next backup cannot begin until that is done.
Backup::~Backup() {
  if (!*pruning_held_) return;
  parts_.driver.in_background([state_dir = state_dir_, held = std::move(pruning_held_),
                               file = std::make_shared<Fd>(std::move(database_))] {
    *file = Fd();
    remove_draft(state_dir);
    *held = Cleanup();
  });
}

void Backup::remove_draft(const fs::path& state_dir) {
  std::error_code ignored;
  fs::remove_all(draft_in(state_dir), ignored);
}

StoreJobPtr Backup::copy_database(std::function<void()> wake) {
  const auto step = [&store = parts_.store, draft = draft_in(state_dir_),
                     copy = std::shared_ptr<store::Copy>()]() mutable {
    if (!copy) copy = store.begin_copy(draft);
    if (copy) return copy->step();
    model::refuse(v1::ERROR_REASON_WRONG_STATE,
                  "the store is in PostgreSQL; back it up with its own tools, such as pg_dump");
  };
  return parts_.jobs.add(step, std::move(wake));
}

void Backup::list_files() {
  const fs::path output_root = output::root_in(state_dir_);
  {
    const std::unique_ptr<store::Store> copy = store::open_sqlite(draft_in(state_dir_));
    for (const fs::path& name : names_in(output_root)) {
      if (knows_attempt(*copy, name)) folders_.push_back(output_root.filename() / name);
    }
  }
  database_ = open_file(draft_in(state_dir_) / kDatabaseName, O_RDONLY);
  files_ = {"tls/server.crt", "tls/server.key"};
}

bool Backup::read(v1::BackupResponse& piece) {
  if (read_database(piece)) return true;
  for (;;) {
    for (; files_.empty(); folders_.pop_front()) {
      if (folders_.empty()) {
        *pruning_held_ = Cleanup();
        return false;
      }
      for (const fs::path& name : names_in(state_dir_ / folders_.front())) {
        files_.push_back(folders_.front() / name);
      }
    }
    const fs::path file = std::move(files_.front());
    files_.pop_front();
    // It is a segment at the most, and so fits in a message.
    std::optional<std::string> data = read_unless_gone(state_dir_ / file);
    if (!data) continue;
    piece.set_path(file.string());
    piece.set_size(data->size());
    piece.set_data(std::move(*data));
    return true;
  }
}

bool Backup::read_database(v1::BackupResponse& piece) {
  if (!database_) return false;
  if (!std::exchange(has_begun_database_, true)) {
    piece.set_path(kDatabaseName);
    piece.set_size(fs::file_size(draft_in(state_dir_) / kDatabaseName));
  }
  std::string& data = *piece.mutable_data();
  data.resize(kBytesPerPiece);
  data.resize(read_some(database_.get(), data, "cannot read the copy of the database"));
  if (!data.empty()) return true;
  database_ = Fd();
  remove_draft(state_dir_);
  return false;
}

}  // namespace poold::service
