#pragma once

#include <deque>
#include <filesystem>

#include "common/cleanup.h"
#include "common/posix.h"
#include "poold/v1/daemon_service.pb.h"
#include "service/store_jobs.h"
#include "store/store.h"

namespace poold::service {

class Retention;

// One Backup call. The database is copied to a draft in the state folder, and sent from there, so
// that a slow reader holds up no commit. Nothing is pruned while it lasts, so every task of the
// copy still has its output. Not thread-safe. Call the functions in this order.
class Backup {
 public:
  struct Parts {
    Driver& driver;
    store::Store& store;
    Retention& retention;
    StoreJobs& jobs;
  };

  // Throws a Refusal if another is under way.
  Backup(Parts parts, std::filesystem::path state_dir);
  ~Backup();

  StoreJobPtr copy_database(std::function<void()> wake);
  // Checks the copy, and finds the output that belongs to it. Blocks.
  void list_files();
  // False if there is no more. Blocks.
  bool read(v1::BackupResponse& piece);

  // Of a backup that a crash cut short.
  static void remove_draft(const std::filesystem::path& state_dir);

 private:
  bool read_database(v1::BackupResponse& piece);

  Parts parts_;
  const std::filesystem::path state_dir_;
  std::shared_ptr<Cleanup> pruning_held_;
  Fd database_;
  bool has_begun_database_ = false;
  // These are relative to the state folder.
  std::deque<std::filesystem::path> folders_;
  std::deque<std::filesystem::path> files_;
};

}  // namespace poold::service
