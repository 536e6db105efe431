#include "keeper/cgroup.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <array>
#include <csignal>
#include <set>
#include <sstream>

namespace poold::keeper {
namespace {

void set(const std::filesystem::path& file, std::string_view value) {
  write_all(open_file(file, O_WRONLY).get(), value, "cannot write " + file.string());
}

bool try_set(const std::filesystem::path& file, std::string_view value) {
  try {
    set(file, value);
    return true;
  } catch (const std::system_error&) {
    return false;
  }
}

std::set<pid_t> processes_in(const std::filesystem::path& cgroup) {
  std::istringstream list(try_read_file(cgroup / "cgroup.procs").value_or(""));
  std::set<pid_t> pids;
  for (pid_t pid = 0; list >> pid;) pids.insert(pid);
  return pids;
}

// The rest of the first line that starts with `prefix`.
std::optional<std::string> find_line(const std::filesystem::path& file, std::string_view prefix) {
  std::istringstream lines(try_read_file(file).value_or(""));
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(prefix)) return line.substr(prefix.size());
  }
  return std::nullopt;
}

std::optional<std::filesystem::path> own_cgroup() {
  const auto relative = find_line("/proc/self/cgroup", "0::/");
  // The second is where a system that also has version 1 mounts it.
  for (const std::filesystem::path mount : {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"}) {
    const std::filesystem::path own = mount / relative.value_or("");
    // Delegation leaves this cgroup's cgroup.kill to root. It shows that the kernel has one.
    if (relative && access((own / "cgroup.procs").c_str(), W_OK) == 0 &&
        access((own / "cgroup.kill").c_str(), F_OK) == 0) {
      return own;
    }
  }
  return std::nullopt;
}

bool remove_tree(const std::filesystem::path& cgroup) {
  if (rmdir(cgroup.c_str()) == 0 || errno == ENOENT) return true;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(cgroup, ignored)) {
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

void Cgroup::retire() {
  folder_ = Fd();
  events_ = Fd();
}

void Cgroup::kill() {
  retire();
  try_set(path_ + "/cgroup.kill", "1");
}

bool Cgroup::is_populated() const {
  if (!events_) return find_line(path_ + "/cgroup.events", "populated ") == "1";
  std::array<char, 64> text{};
  std::ignore = pread(events_.get(), text.data(), text.size() - 1, 0);
  return std::string_view(text.data()).find("populated 1") != std::string_view::npos;
}

bool Cgroup::has_live_processes() const { return !processes_in(path_).empty(); }

bool Cgroup::ran_out_of_memory() const {
  return find_line(path_ + "/memory.events", "oom_kill ").value_or("0") != "0";
}

bool Cgroup::try_remove() const { return remove_tree(path_); }

std::optional<CgroupTree> CgroupTree::claim(pid_t server) {
  const auto root = own_cgroup();
  const std::set<pid_t> ours{getpid(), server};
  if (!root || processes_in(*root) != ours) return std::nullopt;
  const std::filesystem::path leaf = *root / "daemon";
  mkdir(leaf.c_str(), 0755);
  for (const pid_t pid : ours) {
    if (!try_set(leaf / "cgroup.procs", std::to_string(pid))) return std::nullopt;
  }
  return CgroupTree(*root, try_set(*root / "cgroup.subtree_control", "+memory"));
}

Cgroup CgroupTree::take(std::uint64_t memory_limit) {
  if (memory_limit == 0 && !spares_.empty()) {
    Cgroup spare = std::move(spares_.back());
    spares_.pop_back();
    return spare;
  }
  Cgroup cgroup("");
  int result = 0;
  do {  // A keeper that was killed may have left some.
    cgroup.path_ = fmt::format("{}/command-{}.{}", root_.native(), getpid(), ++made_);
    result = mkdir(cgroup.path_.c_str(), 0755);
  } while (result != 0 && errno == EEXIST);
  check(result, "cannot make a cgroup");
  try {
    cgroup.folder_ = open_file(cgroup.path_, O_RDONLY | O_DIRECTORY);
    if (memory_limit == 0) {
      cgroup.events_ = Fd(openat(cgroup.folder(), "cgroup.events", O_RDONLY | O_CLOEXEC));
      return cgroup;
    }
    if (!try_set(cgroup.path_ + "/memory.max", std::to_string(memory_limit))) {
      throw std::system_error(ENOTSUP, std::generic_category(), "cannot set the memory limit");
    }
  } catch (const std::system_error&) {
    cgroup.try_remove();
    throw;
  }
  try_set(cgroup.path_ + "/memory.swap.max", "0");  // Absent without swap accounting.
  try_set(cgroup.path_ + "/memory.oom.group", "1");
  return cgroup;
}

void CgroupTree::give_back(Cgroup cgroup) {
  constexpr std::size_t kMostSpares = 64;
  if (cgroup.events_ && spares_.size() < kMostSpares) return spares_.push_back(std::move(cgroup));
  cgroup.try_remove();
}

void CgroupTree::remove_spares() {
  for (const Cgroup& spare : std::exchange(spares_, {})) spare.try_remove();
}

}  // namespace poold::keeper
