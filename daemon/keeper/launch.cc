#include "keeper/launch.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <csignal>
#include <ctime>

#include "keeper/raw_syscall.h"

namespace poold::keeper {
namespace {

[[noreturn]] void fail_launch(const LaunchPlan& plan, LaunchReport::Step step, long result) {
  plan.report->failed_step = step;
  plan.report->error = static_cast<int>(-result);
  for (;;) raw_syscall(SYS_exit_group, 1);
}

long must(const LaunchPlan& plan, LaunchReport::Step step, long result) {
  if (result < 0) fail_launch(plan, step, result);
  return result;
}

void unshare_descriptors(const LaunchPlan& plan) {
  int highest = plan.launch.private_descriptor;
  for (const int fd : plan.launch.descriptors) highest = fd > highest ? fd : highest;
  if (raw_syscall(SYS_close_range, highest + 1, ~0U, CLOSE_RANGE_UNSHARE) == 0) return;
  must(plan, LaunchReport::Step::kDescriptors, raw_syscall(SYS_unshare, CLONE_FILES));
}

void join_cgroup(const LaunchPlan& plan) {
  constexpr auto kStep = LaunchReport::Step::kCgroup;
  const long list =
      must(plan, kStep,
           raw_syscall(SYS_openat, plan.launch.cgroup, "cgroup.procs", O_WRONLY | O_CLOEXEC));
  must(plan, kStep, raw_syscall(SYS_write, list, "0", 1));
}

void arrange_descriptors(LaunchPlan& plan) {
  constexpr auto kStep = LaunchReport::Step::kDescriptors;
  Launch& launch = plan.launch;
  int next = 0;
  for (const int fd : launch.descriptors) {
    must(plan, kStep,
         fd == next ? raw_syscall(SYS_fcntl, fd, F_SETFD, 0) : raw_syscall(SYS_dup3, fd, next, 0));
    ++next;
  }
  if (launch.private_descriptor >= 0) {
    must(plan, kStep, raw_syscall(SYS_dup3, launch.private_descriptor, next, O_CLOEXEC));
    launch.private_descriptor = next++;
  }
  // They are all close-on-exec, but a child that hangs before then must not hold the locks.
  raw_syscall(SYS_close_range, next, ~0U, 0);
  if (launch.descriptor_limit)
    raw_syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, &*launch.descriptor_limit, 0);
}

// If the disk is full, the command runs without an entry.
void write_ledger_entry(Launch& launch, long pid) {
  timespec now{};
  raw_syscall(SYS_clock_gettime, CLOCK_BOOTTIME, &now);
  Ledger::Entry& entry = *launch.ledger_entry;
  entry.fill_in(static_cast<pid_t>(pid), now);
  raw_syscall(SYS_pwrite64, launch.private_descriptor, entry.line.data(), entry.line.size(),
              entry.offset());
}

void make_scratch(const LaunchPlan& plan) {
  constexpr auto kStep = LaunchReport::Step::kScratch;
  const Launch& launch = plan.launch;
  must(plan, kStep, raw_syscall(SYS_mkdirat, AT_FDCWD, launch.scratch.c_str(), 0700));
  if (!launch.user) return;
  const long folder = must(plan, kStep,
                           raw_syscall(SYS_openat, AT_FDCWD, launch.scratch.c_str(),
                                       O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  must(plan, kStep, raw_syscall(SYS_fchown, folder, launch.user->uid(), launch.user->gid()));
}

void become_user(const LaunchPlan& plan, const User& user) {
  constexpr auto kStep = LaunchReport::Step::kUser;
  must(plan, kStep, raw_syscall(SYS_setgroups, user.groups_size(), user.groups().data()));
  must(plan, kStep, raw_syscall(SYS_setgid, user.gid()));
  must(plan, kStep, raw_syscall(SYS_setuid, user.uid()));
}

// Into the working directory, which is new.
void write_files(const LaunchPlan& plan) {
  constexpr auto kStep = LaunchReport::Step::kFiles;
  const Delivery& delivery = plan.launch.delivery;
  for (const std::string& folder : delivery.folders) {
    must(plan, kStep, raw_syscall(SYS_mkdirat, AT_FDCWD, folder.c_str(), 0777));
  }
  off_t offset = delivery.input_size;
  for (const Delivery::File& file : delivery.files) {
    const open_how how{O_WRONLY | O_CREAT | O_EXCL, file.mode, RESOLVE_BENEATH};
    const long fd =
        must(plan, kStep, raw_syscall(SYS_openat2, AT_FDCWD, file.path.c_str(), &how, sizeof how));
    for (std::size_t left = file.size; left > 0;) {
      const long sent = raw_syscall(SYS_sendfile, fd, STDIN_FILENO, &offset, left);
      left -= must(plan, kStep, sent == 0 ? -EIO : sent);
    }
    must(plan, kStep, raw_syscall(SYS_close, fd));
  }
  must(plan, kStep, raw_syscall(SYS_ftruncate, STDIN_FILENO, delivery.input_size));
}

// Notes what there is to know about a file that would not run. Returns whether it looks like text.
bool inspect_program(const char* path, LaunchReport& report) {
  report.program_exists = raw_syscall(SYS_faccessat, AT_FDCWD, path, F_OK) == 0;
  report.program_is_executable = raw_syscall(SYS_faccessat, AT_FDCWD, path, X_OK) == 0;
  const long file = raw_syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  auto& start = report.program_start;
  const long size = raw_syscall(SYS_read, file, start.data(), start.size() - 1);
  if (size < 0) return false;
  start[size] = '\0';
  for (long at = 0; at < size && start[at] != '\n'; ++at) {
    if (start[at] == '\0') return false;
  }
  return true;
}

// Searches as execvp() does, but in the command's PATH. Returns the error.
long run_program(LaunchPlan& plan) {
  LaunchReport& report = *plan.report;
  const char* denied = nullptr;
  for (std::string& candidate : plan.candidates) {
    char* const path = candidate.data();
    const long error = raw_syscall(SYS_execve, path, &plan.argv[1], plan.env.data());
    if (error == -ENOENT || error == -ENOTDIR) continue;
    if (error == -EACCES) {
      // A folder in PATH that this user may not search says nothing about the program.
      const bool exists =
          plan.candidates.size() == 1 || raw_syscall(SYS_faccessat, AT_FDCWD, path, F_OK) == 0;
      if (exists && denied == nullptr) denied = path;
      continue;
    }
    if (error == -ENOEXEC && !plan.launch.is_server && inspect_program(path, report)) {
      plan.argv[0] = const_cast<char*>("/bin/sh");
      plan.argv[1] = path;
      raw_syscall(SYS_execve, plan.argv[0], plan.argv.data(), plan.env.data());
    }
    return error;
  }
  if (denied != nullptr) {
    inspect_program(denied, report);
    return -EACCES;
  }
  // Linux gives the same error for a program that is there, if its interpreter is not.
  for (const std::string& candidate : plan.candidates) {
    if (!report.program_exists) inspect_program(candidate.c_str(), report);
  }
  return -ENOENT;
}

}  // namespace

void run_child(void* plan_address) {
  LaunchPlan& plan = *static_cast<LaunchPlan*>(plan_address);
  Launch& launch = plan.launch;
  const long pid = raw_syscall(SYS_setsid);
  // The keeper only blocks signals, and neither handles nor ignores any. So this is all that it
  // takes to give the defaults, and from here on SIGTERM ends a child that hangs.
  const std::uint64_t no_signals = 0;
  raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, &no_signals, 0, sizeof no_signals);

  if (plan.shares_descriptors) unshare_descriptors(plan);
  if (plan.must_join_cgroup) join_cgroup(plan);
  arrange_descriptors(plan);
  if (launch.ledger_entry) write_ledger_entry(launch, pid);
  if (!launch.scratch.empty()) make_scratch(plan);
  if (launch.user) become_user(plan, *launch.user);
  // After the change of user, which clears it.
  if (!launch.is_server) raw_syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
  if (raw_syscall(SYS_getppid) != plan.keeper) fail_launch(plan, LaunchReport::Step::kNone, 0);
  if (launch.umask) raw_syscall(SYS_umask, *launch.umask);
  if (!launch.cwd.empty()) {
    must(plan, LaunchReport::Step::kDirectory, raw_syscall(SYS_chdir, launch.cwd.c_str()));
  }
  if (!launch.delivery.files.empty()) write_files(plan);
  fail_launch(plan, LaunchReport::Step::kProgram, run_program(plan));
}

}  // namespace poold::keeper
