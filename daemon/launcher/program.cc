#include "launcher/program.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

#include "common/posix.h"
#include "common/text.h"

namespace poold::launcher {
namespace {

// Some hundred thousand jobs in a listing.
constexpr std::size_t kMostProgramOutput = 16 << 20;
constexpr std::size_t kLongestLastWords = 400;
constexpr std::size_t kLinesOfComplaint = 3;
constexpr auto kExitCheckInterval = std::chrono::milliseconds(5);

// Unlike a pipe, it never makes the program wait.
Fd memory_file(std::string_view content = {}) {
  Fd file(check(memfd_create("launcher", MFD_CLOEXEC), "cannot make a file in memory"));
  write_all(file.get(), content, "cannot write a file in memory");
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

std::string content_of(const Fd& file) {
  lseek(file.get(), 0, SEEK_SET);
  return read_all(file.get(), "cannot read a file in memory", kMostProgramOutput);
}

std::vector<char*> as_c_strings(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// In a process group of its own, so that a wrapper script can be killed with what it started.
pid_t spawn(Invocation& invocation, const Fd& input, const Fd& output, const Fd& errors) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.get(), STDERR_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, invocation.argv.front().c_str(), &actions, &attributes,
                                 as_c_strings(invocation.argv).data(),
                                 as_c_strings(invocation.environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error == 0) return pid;
  throw std::system_error(error, std::generic_category(), "cannot run " + invocation.argv.front());
}

// The wait status, or nothing if the program had to be killed.
std::optional<int> await_exit(pid_t pid, Duration timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  int status = 0;
  while (check(waitpid(pid, &status, WNOHANG), "cannot wait for a program") == 0) {
    if (std::chrono::steady_clock::now() >= deadline) {
      kill(-pid, SIGKILL);
      TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
      return {};
    }
    std::this_thread::sleep_for(kExitCheckInterval);
  }
  return status;
}

}  // namespace

std::string run_program(Invocation invocation) {
  const std::string& name = invocation.argv.front();
  const Fd output = memory_file();
  const Fd errors = memory_file();
  const pid_t pid = spawn(invocation, memory_file(invocation.input), output, errors);
  const std::optional<int> status = await_exit(pid, invocation.timeout);
  if (!status) {
    throw std::runtime_error(
        fmt::format("{} did not end within {}", name, format_duration(invocation.timeout)));
  }
  if (*status != 0) {
    const std::string words = last_words(content_of(errors), kLinesOfComplaint);
    throw std::runtime_error(fmt::format(
        "{} {} {}{}{}", name, WIFSIGNALED(*status) ? "was ended by signal" : "exited with code",
        WIFSIGNALED(*status) ? WTERMSIG(*status) : WEXITSTATUS(*status), words.empty() ? "" : ": ",
        words));
  }
  std::string text = content_of(output);
  if (text.size() <= kMostProgramOutput) return text;
  throw std::runtime_error(
      fmt::format("{} printed more than {}", name, format_size(kMostProgramOutput)));
}

std::string last_words(std::string_view output, std::size_t lines) {
  const std::vector<std::string> all =
      absl::StrSplit(std::string(output), absl::ByAnyChar("\r\n"), absl::SkipWhitespace());
  const std::string text =
      fmt::format("{}", fmt::join(std::span(all).last(std::min(lines, all.size())), "; "));
  return printable(as_message(text.substr(0, kLongestLastWords)));
}

}  // namespace poold::launcher
