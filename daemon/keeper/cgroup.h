#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace poold::keeper {

// The cgroup v2 of one command. Does not remove itself.
class Cgroup {
 public:
  explicit Cgroup(std::filesystem::path path) : path_(std::move(path)) {}

  const std::filesystem::path& path() const { return path_; }
  void signal(int signal) const;
  void kill() const;
  bool ran_out_of_memory() const;
  // Fails while a process is left in it.
  bool try_remove() const;

 private:
  std::filesystem::path path_;
};

// The part of the cgroup v2 tree that is delegated to the daemon.
class CgroupTree {
 public:
  // The keeper's cgroup counts as delegated if it is writable and holds only the keeper and the
  // server. Those two then move to a leaf, as a cgroup with processes cannot have controllers.
  static std::optional<CgroupTree> claim(pid_t server);

  bool limits_memory() const { return limits_memory_; }

  // A `memory_limit` of zero means none. Throws std::system_error.
  Cgroup create(const std::string& name, std::uint64_t memory_limit) const;

 private:
  CgroupTree(std::filesystem::path root, bool limits_memory)
      : root_(std::move(root)), limits_memory_(limits_memory) {}

  std::filesystem::path root_;
  bool limits_memory_;
};

}  // namespace poold::keeper
