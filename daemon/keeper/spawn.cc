#include "keeper/spawn.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "common/posix.h"

namespace poold::keeper {
namespace {

enum class Step { kNone, kDescriptors, kUser, kDirectory, kProgram };

// Written by a child that could not start.
struct Report {
  Step failed_step;
  int error;
};

// Everything the child needs, prepared beforehand because it must not allocate.
struct Plan {
  const Launch& launch;
  std::vector<char*> argv;
  std::vector<char*> env;
  std::vector<std::string> candidates;
  pid_t keeper;
  Report* report;
};

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// execvp() would search the keeper's PATH instead of the command's.
std::vector<std::string> candidates_for(const Launch& launch) {
  const std::string& program = launch.argv.front();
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

Report* shared_report() {
  static void* const kPage =
      mmap(nullptr, sizeof(Report), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  return new (kPage) Report{Step::kNone, 0};
}

// The system calls are raw where glibc's wrappers would skip signals or touch the keeper's state.
Step enter_program(const Plan& plan) {
  const Launch& launch = plan.launch;
  const std::array<std::uint64_t, 4> default_action{};
  for (int signal = 1; signal < NSIG; ++signal) {
    syscall(SYS_rt_sigaction, signal, default_action.data(), nullptr, sizeof(std::uint64_t));
  }
  setsid();

  int next = 0;
  for (const int fd : launch.descriptors) {
    if ((fd == next ? fcntl(fd, F_SETFD, 0) : dup2(fd, next)) < 0) return Step::kDescriptors;
    ++next;
  }
  closefrom(next);
  if (launch.descriptor_limit) setrlimit(RLIMIT_NOFILE, &*launch.descriptor_limit);

  if (const User* user = launch.user;
      user != nullptr &&
      (syscall(SYS_setgroups, user->groups_size(), user->groups().data()) != 0 ||
       syscall(SYS_setgid, user->gid()) != 0 || syscall(SYS_setuid, user->uid()) != 0)) {
    return Step::kUser;
  }
  // After the change of user, which clears it.
  if (launch.dies_with_keeper) prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != plan.keeper) _exit(1);
  if (!launch.cwd.empty() && chdir(launch.cwd.c_str()) != 0) return Step::kDirectory;

  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  int error = ENOENT;
  for (const std::string& candidate : plan.candidates) {
    execve(candidate.c_str(), plan.argv.data(), plan.env.data());
    if (errno == ENOENT || errno == ENOTDIR) continue;
    // A folder in PATH that this user may not search says nothing about the program.
    if (errno == EACCES && plan.candidates.size() > 1 && access(candidate.c_str(), F_OK) != 0) {
      continue;
    }
    error = errno;
    if (error != EACCES) break;
  }
  errno = error;
  return Step::kProgram;
}

[[noreturn]] void run_child(const Plan& plan) {
  plan.report->failed_step = enter_program(plan);
  plan.report->error = errno;
  _exit(1);
}

// Both ways suspend the keeper until the child has called execve(). vfork() is the cheaper, but
// only clone3() can start a child inside a cgroup, before it has a chance to fork.
[[gnu::noinline]] pid_t start_child(const Plan& plan) {
  pid_t pid = 0;
  if (plan.launch.cgroup < 0) {
    pid = vfork();  // NOLINT(clang-analyzer-security.insecureAPI.vfork)
  } else {
    clone_args arguments{};
    arguments.flags = CLONE_VFORK | CLONE_INTO_CGROUP;
    arguments.exit_signal = SIGCHLD;
    arguments.cgroup = plan.launch.cgroup;
    pid = static_cast<pid_t>(syscall(SYS_clone3, &arguments, sizeof arguments));
  }
  if (pid == 0) run_child(plan);  // NOLINT(clang-analyzer-unix.Vfork)
  return pid;
}

SpawnError explain(const Launch& launch, Report report) {
  const auto because = [&](Failure failure, const std::string& what) {
    return SpawnError(failure, what + ": " + std::strerror(report.error));
  };
  switch (report.failed_step) {
    case Step::kUser: return because(FAILURE_SETUP, "cannot become the pool's user");
    case Step::kDirectory:
      return because(FAILURE_SETUP, "cannot enter the working directory " + launch.cwd);
    case Step::kProgram:
      return because(report.error == ENOENT ? FAILURE_PROGRAM_NOT_FOUND : FAILURE_NOT_EXECUTABLE,
                     "cannot run " + launch.argv.front());
    default: return because(FAILURE_SETUP, "cannot start a process");
  }
}

}  // namespace

pid_t spawn(const Launch& launch) {
  if (launch.argv.empty()) throw SpawnError(FAILURE_SETUP, "there is no program to run");
  const Plan plan{
      launch,   pointers_to(launch.argv), pointers_to(launch.env), candidates_for(launch),
      getpid(), shared_report()};

  // The keeper's handlers must not run in the child, which may share its memory.
  sigset_t all;
  sigset_t usual;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &usual);
  const pid_t pid = start_child(plan);
  const int error = errno;
  sigprocmask(SIG_SETMASK, &usual, nullptr);

  if (pid < 0) throw explain(launch, {Step::kNone, error});
  if (plan.report->failed_step == Step::kNone) return pid;
  waitpid(pid, nullptr, 0);
  throw explain(launch, *plan.report);
}

}  // namespace poold::keeper
