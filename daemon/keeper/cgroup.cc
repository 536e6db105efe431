#include "keeper/cgroup.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>
#include <set>
#include <sstream>

#include "common/posix.h"

namespace poold::keeper {
namespace {

namespace fs = std::filesystem;

void set(const fs::path& file, std::string_view value) {
  write_all(open_file(file, O_WRONLY).get(), value, "cannot write " + file.string());
}

bool try_set(const fs::path& file, std::string_view value) {
  try {
    set(file, value);
    return true;
  } catch (const std::system_error&) {
    return false;
  }
}

std::set<pid_t> processes_in(const fs::path& cgroup) {
  std::istringstream list(try_read_file(cgroup / "cgroup.procs").value_or(""));
  std::set<pid_t> pids;
  for (pid_t pid = 0; list >> pid;) pids.insert(pid);
  return pids;
}

// The rest of the first line that starts with `prefix`.
std::optional<std::string> find_line(const fs::path& file, std::string_view prefix) {
  std::istringstream lines(try_read_file(file).value_or(""));
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(prefix)) return line.substr(prefix.size());
  }
  return std::nullopt;
}

std::optional<fs::path> own_cgroup() {
  const auto relative = find_line("/proc/self/cgroup", "0::/");
  // The second is where a system that also has version 1 mounts it.
  for (const fs::path mount : {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"}) {
    const fs::path own = mount / relative.value_or("");
    // Delegation leaves this cgroup's cgroup.kill to root. It shows that the kernel has one.
    if (relative && access((own / "cgroup.procs").c_str(), W_OK) == 0 &&
        access((own / "cgroup.kill").c_str(), F_OK) == 0) {
      return own;
    }
  }
  return std::nullopt;
}

bool remove_tree(const fs::path& cgroup) {
  if (rmdir(cgroup.c_str()) == 0 || errno == ENOENT) return true;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(cgroup, ignored)) {
    if (entry.is_directory(ignored)) remove_tree(entry.path());
  }
  return rmdir(cgroup.c_str()) == 0;
}

}  // namespace

void Cgroup::signal(int signal) const {
  for (const pid_t pid : processes_in(path_)) {
    if (pid > 0) ::kill(pid, signal);  // 0 stands for a process in another pid namespace.
  }
}

void Cgroup::kill() const { try_set(path_ / "cgroup.kill", "1"); }

bool Cgroup::ran_out_of_memory() const {
  return find_line(path_ / "memory.events", "oom_kill ").value_or("0") != "0";
}

bool Cgroup::try_remove() const { return remove_tree(path_); }

std::optional<CgroupTree> CgroupTree::claim(pid_t server) {
  const auto root = own_cgroup();
  const std::set<pid_t> ours{getpid(), server};
  if (!root || processes_in(*root) != ours) return std::nullopt;
  const fs::path leaf = *root / "daemon";
  mkdir(leaf.c_str(), 0755);
  for (const pid_t pid : ours) {
    if (!try_set(leaf / "cgroup.procs", std::to_string(pid))) return std::nullopt;
  }
  return CgroupTree(*root, try_set(*root / "cgroup.subtree_control", "+memory"));
}

Cgroup CgroupTree::create(const std::string& name, std::uint64_t memory_limit) const {
  Cgroup cgroup(root_ / name);
  check(mkdir(cgroup.path().c_str(), 0755), "cannot make a cgroup");
  if (memory_limit == 0) return cgroup;
  if (!try_set(cgroup.path() / "memory.max", std::to_string(memory_limit))) {
    cgroup.try_remove();
    throw std::system_error(ENOTSUP, std::generic_category(), "cannot set the memory limit");
  }
  try_set(cgroup.path() / "memory.swap.max", "0");  // Absent without swap accounting.
  try_set(cgroup.path() / "memory.oom.group", "1");
  return cgroup;
}

}  // namespace poold::keeper
