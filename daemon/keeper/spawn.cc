#include "keeper/spawn.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <link.h>
#include <linux/sched.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <csignal>
#include <cstring>
#include <span>

#include "common/posix.h"
#include "keeper/raw_syscall.h"

namespace poold::keeper {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& strings, std::size_t spare_places) {
  std::vector<char*> pointers(spare_places + strings.size() + 1);
  for (std::string& text : strings) pointers[spare_places++] = text.data();
  return pointers;
}

std::vector<std::string> candidates_for(const Launch& launch) {
  const std::string& program = launch.program.empty() ? launch.argv.front() : launch.program;
  if (program.find('/') != std::string::npos) return {program};
  std::vector<std::string> candidates;
  for (std::string_view path : launch.env) {
    if (!path.starts_with("PATH=")) continue;
    for (std::size_t start = path.find('=') + 1; start <= path.size();) {
      const std::size_t end = std::min(path.find(':', start), path.size());
      candidates.push_back(
          fmt::format("{}/{}", end > start ? path.substr(start, end - start) : ".", program));
      start = end + 1;
    }
  }
  return candidates;
}

// What to add to "cannot run PROGRAM" when the fault is not in the program's own file.
std::string blame_interpreter(const LaunchReport& report) {
  if (!report.program_is_executable) return {};
  std::string_view line = report.program_start.data();
  if (!line.starts_with("#!")) return report.error == ENOENT ? ": its dynamic loader" : "";
  line = line.substr(2, line.find('\n') - 2);
  line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  line = line.substr(0, line.find_first_of(" \t"));
  if (!line.ends_with('\r')) return fmt::format(": its interpreter {}", line);
  line.remove_suffix(1);
  return fmt::format(": its lines end in CRLF, which makes its interpreter {}\\r", line);
}

SpawnError explain(const Launch& launch, const LaunchReport& report) {
  using Step = LaunchReport::Step;
  const auto because = [&](Failure failure, const std::string& what) {
    return SpawnError(failure, what + ": " + std::strerror(report.error));
  };
  switch (report.failed_step) {
    case Step::kCgroup: return because(FAILURE_SETUP, "cannot enter a cgroup");
    case Step::kScratch: return because(FAILURE_SETUP, "cannot make a scratch folder");
    case Step::kUser: return because(FAILURE_SETUP, "cannot become the pool's user");
    case Step::kDirectory:
      return because(FAILURE_SETUP, "cannot enter the working directory " + launch.cwd);
    case Step::kFiles:
      return because(FAILURE_SETUP, "cannot write its files into the scratch folder");
    case Step::kProgram:
      return because(report.error == ENOENT ? FAILURE_PROGRAM_NOT_FOUND : FAILURE_NOT_EXECUTABLE,
                     "cannot run " + launch.argv.front() + blame_interpreter(report));
    default: return because(FAILURE_SETUP, "cannot start a process");
  }
}

// Most of the code that a program runs while it starts is never run again. Pages that are needed
// later come back from the page cache.
int unmap_read_only_pages(dl_phdr_info* object, std::size_t /*size*/, void* /*data*/) {
  const auto page = static_cast<std::uintptr_t>(getpagesize());
  for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
    const std::uintptr_t start = object->dlpi_addr + segment.p_vaddr;
    const std::uintptr_t first = (start + page - 1) / page * page;
    const std::uintptr_t end = (start + segment.p_memsz) / page * page;
    if (first < end) raw_syscall(SYS_madvise, first, end - first, MADV_DONTNEED);
  }
  return 0;
}

}  // namespace

Spawning::Spawning(Launch launch) : plan_{std::move(launch)} {
  static const pid_t kKeeper = getpid();
  static bool has_clone3 = true;
  Launch& kept = plan_.launch;
  if (kept.argv.empty()) throw SpawnError(FAILURE_SETUP, "there is no program to run");
  plan_.argv = pointers_to(kept.argv, 1);
  plan_.env = pointers_to(kept.env, 0);
  plan_.candidates = candidates_for(kept);
  plan_.keeper = kKeeper;
  plan_.report = &report_;

  // Sharing saves copying page tables. But another user must never run in the keeper's memory, and
  // the OOM killer kills all who share memory with its victim.
  const bool may_share = POOLD_CHILD_CAN_SHARE_MEMORY && !kept.user && !kept.has_memory_limit;
  if (!may_share) {
    void* page =
        mmap(nullptr, sizeof report_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) throw explain(kept, {.error = errno});
    plan_.report = new (page) LaunchReport;
  }

  long result = 0;
  if (kept.cgroup >= 0 && has_clone3) {
    result = clone_with(may_share, /*into_cgroup=*/true);
    // As under systemd's RestrictNamespaces=, or an old container runtime.
    has_clone3 = result != -ENOSYS && result != -EPERM;
  }
  if (kept.cgroup < 0 || !has_clone3) {
    plan_.must_join_cgroup = kept.cgroup >= 0;
    result = clone_with(may_share, /*into_cgroup=*/false);
  }
  if (result < 0) {
    if (!may_share) munmap(plan_.report, sizeof report_);
    throw explain(kept, {.error = static_cast<int>(-result)});
  }
  // Later children need no copy of this mapping.
  if (!may_share) madvise(plan_.report, sizeof report_, MADV_DONTFORK);
  if (!plan_.shares_descriptors) kept.lent_descriptors.clear();
  pid_ = static_cast<pid_t>(result);
}

Spawning::~Spawning() {
  if (!shares_memory()) munmap(plan_.report, sizeof report_);
}

long Spawning::clone_with([[maybe_unused]] bool may_share, bool into_cgroup) {
  clone_args arguments{.exit_signal = SIGCHLD};
  if (into_cgroup) {
    arguments.flags = CLONE_INTO_CGROUP;
    arguments.cgroup = plan_.launch.cgroup;
  }
#if POOLD_CHILD_CAN_SHARE_MEMORY
  if (may_share) {
    plan_.shares_descriptors = !plan_.launch.lent_descriptors.empty() && !plan_.must_join_cgroup;
    const long flags =
        CLONE_VM | CLONE_CHILD_CLEARTID | (plan_.shares_descriptors ? CLONE_FILES : 0);
    const long in_use = as_word(&memory_is_in_use_);
    if (!into_cgroup) {
      return clone_onto_stack(SYS_clone, flags | SIGCHLD, as_word(stack_.data() + stack_.size()),
                              in_use, &run_child, &plan_);
    }
    arguments.flags |= flags;
    arguments.child_tid = in_use;
    arguments.stack = as_word(stack_.data());
    arguments.stack_size = stack_.size();
    return clone_onto_stack(SYS_clone3, as_word(&arguments), sizeof arguments, 0, &run_child,
                            &plan_);
  }
#endif
  const long pid = into_cgroup ? syscall(SYS_clone3, &arguments, sizeof arguments) : _Fork();
  if (pid == 0) run_child(&plan_);
  return pid < 0 ? -errno : pid;
}

bool Spawning::is_running_its_program() const {
  return memory_is_in_use_ == 0 && report_.failed_step == LaunchReport::Step::kNone;
}

std::optional<SpawnError> Spawning::failure() const {
  if (plan_.report->failed_step == LaunchReport::Step::kNone) return std::nullopt;
  return explain(plan_.launch, *plan_.report);
}

void prepare_to_spawn() {
  // Raw, because glibc hides two signals of its own. All zero is SIG_DFL.
  std::uint64_t ignored = 0;
  for (int signal = 1; signal < NSIG; ++signal) {
    std::array<std::uint64_t, 4> action{};
    raw_syscall(SYS_rt_sigaction, signal, 0, action.data(), sizeof ignored);
    if (action[0] != reinterpret_cast<std::uint64_t>(SIG_IGN)) continue;
    ignored |= std::uint64_t{1} << (signal - 1);
    raw_syscall(SYS_rt_sigprocmask, SIG_BLOCK, &ignored, 0, sizeof ignored);
    action = {};
    raw_syscall(SYS_rt_sigaction, signal, action.data(), 0, sizeof ignored);
  }
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", unreadable)) {
    const int fd = std::stoi(entry.path().filename());
    if (fd > STDERR_FILENO) fcntl(fd, F_SETFD, FD_CLOEXEC);
  }
  // Large buffers then go back to the system as soon as they are freed.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  mallopt(M_TRIM_THRESHOLD, 1 << 20);
  mallopt(M_ARENA_MAX, 1);
}

void forget_peak_memory() {
  static bool is_first = true;
  if (std::exchange(is_first, false)) dl_iterate_phdr(&unmap_read_only_pages, nullptr);
  malloc_trim(0);
  const Fd file(open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC));
  std::ignore = write(file.get(), "5", 1);
}

}  // namespace poold::keeper
