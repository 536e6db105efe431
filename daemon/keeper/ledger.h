#pragma once

#include <sys/types.h>

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "common/cleanup.h"
#include "common/posix.h"

namespace poold::keeper {

// What a process leaves behind if the keeper dies under it.
struct Traces {
  pid_t session = 0;
  // A variable of its environment, NAME=VALUE, by which its descendants can be recognised.
  std::string marker;
  std::filesystem::path cgroup;
  std::filesystem::path scratch;
};

// A file in the state folder that lists the keeper's processes, so that whoever outlives the
// keeper can end them. It is never synced: a reboot ends them all anyway.
class Ledger {
 public:
  // Sweeps up after the previous keeper.
  explicit Ledger(const std::filesystem::path& state_dir);

  // The entry lasts as long as the result. A full disk costs only the entry.
  Cleanup record(const Traces& traces);

  // Kills and removes what the ledger lists. A process is signalled only if it is in a listed
  // session of this boot, and either is that session's very leader or carries its marker.
  static void sweep(const std::filesystem::path& state_dir);

 private:
  Fd file_;
  std::vector<bool> slot_in_use_;
};

}  // namespace poold::keeper
