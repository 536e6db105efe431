#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <ctime>
#include <filesystem>
#include <string>
#include <vector>

#include "common/posix.h"

namespace poold::keeper {

// What a process leaves behind if the keeper dies under it.
struct Traces {
  // A variable of its environment, NAME=VALUE, by which its descendants can be recognised.
  std::string marker;
  std::string cgroup;
  std::string scratch;
};

// A file in the state folder that lists the keeper's processes, so that whoever outlives the
// keeper can end them. It is never synced: a reboot ends them all anyway. An entry stays until its
// slot is used again, which is harmless, as it can match only what that process left behind.
class Ledger {
 public:
  // Each process writes its own, so that a slow disk does not hold up the keeper.
  struct Entry {
    std::size_t slot = 0;
    std::string line;
    std::size_t blanks_at = 0;
    long ticks_per_second = 0;

    // Neither allocates nor calls a library.
    void fill_in(pid_t session, const timespec& since_boot);
    off_t offset() const { return static_cast<off_t>(slot * line.size()); }
  };

  // Sweeps up after the previous keeper.
  explicit Ledger(const std::filesystem::path& state_dir);

  int file() const { return file_.get(); }
  Entry take_slot(const Traces& traces);
  void free_slot(std::size_t slot) { free_slots_.push_back(slot); }
  // For a keeper that leaves nothing behind.
  void clear() const;

  // Kills and removes what the ledger lists, unless the file is a copy of another daemon's. A
  // process is signalled only if it is in a listed session of this boot, and either is that
  // session's very leader or carries its marker.
  static void sweep(const std::filesystem::path& state_dir);

 private:
  Fd file_;
  std::string identity_;
  std::size_t slot_count_ = 0;
  std::vector<std::size_t> free_slots_;
};

}  // namespace poold::keeper
