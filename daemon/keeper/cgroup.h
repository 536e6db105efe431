#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "common/posix.h"

namespace poold::keeper {

// The cgroup v2 of one command. Does not remove itself.
class Cgroup {
 public:
  explicit Cgroup(std::string path) : path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  // The folder's descriptor, for a new one and until retire().
  int folder() const { return folder_.get(); }
  // Closes its descriptors, and rules out its use by another command.
  void retire();

  void signal(int signal) const;
  void kill();
  // Cheap, but counts a process that is still on its way out.
  bool is_populated() const;
  bool has_live_processes() const;
  bool ran_out_of_memory() const;
  // Fails while a process is left in it.
  bool try_remove() const;

 private:
  friend class CgroupTree;

  std::string path_;
  Fd folder_;
  Fd events_;  // Open if it may be used again.
};

// The part of the cgroup v2 tree that is delegated to the daemon.
class CgroupTree {
 public:
  // The keeper's cgroup counts as delegated if it is writable and holds only the keeper and the
  // server. Those two then move to a leaf, as a cgroup with processes cannot have controllers.
  static std::optional<CgroupTree> claim(pid_t server);

  bool limits_memory() const { return limits_memory_; }

  // An empty cgroup. A `memory_limit` of zero means none. Throws std::system_error.
  Cgroup take(std::uint64_t memory_limit);
  // Keeps it as a spare if it can serve again, as making and removing one costs a good part of what
  // a short command does. Otherwise removes it. Call retire() first if it may not be empty.
  void give_back(Cgroup cgroup);
  void remove_spares();

 private:
  CgroupTree(std::filesystem::path root, bool limits_memory)
      : root_(std::move(root)), limits_memory_(limits_memory) {}

  std::filesystem::path root_;
  bool limits_memory_;
  std::uint64_t made_ = 0;
  std::vector<Cgroup> spares_;
};

}  // namespace poold::keeper
