#include "startup.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <spdlog/spdlog.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "keeper/channel.h"
#include "keeper/log_sink.h"
#include "node/native.h"
#include "rpc/auth/certificate.h"
#include "rpc/auth/sign_ins.h"
#include "rpc/dialer.h"
#include "rpc/listeners.h"
#include "rpc/serving.h"
#include "store/error.h"
#include "store/postgres/database.h"

namespace poold {
namespace {

std::filesystem::path last_good_file(const std::filesystem::path& state_dir) {
  return state_dir / "last-good.toml";
}

// The keeper of release 1.0 does not say, but from its first server on it holds the folder's lock.
std::filesystem::path find_state_dir_in_use() {
  const std::string keeper = environment_or(keeper::kKeeperPidVariable);
  if (keeper.empty() || !environment_or(keeper::kKeeperPathVariable).empty()) {
    return environment_or(keeper::kStateDirVariable);
  }
  std::error_code unreadable;
  for (const auto& fd :
       std::filesystem::directory_iterator("/proc/" + keeper + "/fd", unreadable)) {
    const std::filesystem::path file = std::filesystem::read_symlink(fd, unreadable);
    if (file.filename() == "poold.lock") return file.parent_path();
  }
  return {};
}

void check_node(const config::Settings& settings) {
  rpc::Dialer::check_credentials(settings.join);
  // A node removes all the output that it is not holding.
  if (std::error_code absent; std::filesystem::exists(settings.state_dir / "poold.db", absent)) {
    throw std::invalid_argument(settings.state_dir.string() +
                                " holds a server's tasks; give the node its own --state-dir");
  }
}

void check_shared_store(const config::Settings& settings) {
  try {
    const store::postgres::Database parsed(settings.store.url);
  } catch (const store::StoreError& error) {
    throw std::invalid_argument(error.what());
  }
  // The output of those tasks would be taken for that of others with the same ids, or removed.
  if (std::error_code absent; std::filesystem::exists(settings.state_dir / "poold.db", absent)) {
    throw std::invalid_argument(settings.state_dir.string() +
                                " holds an embedded store; with --store, give another --state-dir");
  }
}

struct Trial {
  int start_error = 0;
  int wait_status = 0;
  std::string output;
};

// Kills a program that is silent for half a minute.
Trial run_trial(std::vector<std::string> arguments) {
  constexpr int kPatienceMs = 30'000;
  constexpr std::size_t kMostOutput = 64 << 10;
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  FdPair pipe = make_pipe();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, pipe.theirs.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, pipe.theirs.get(), STDERR_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  Trial trial;
  pid_t pid = 0;
  trial.start_error = posix_spawn(&pid, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (trial.start_error != 0) return trial;

  pipe.theirs = Fd();
  ssize_t size = -1;
  for (pollfd output{pipe.ours.get(), POLLIN, 0};
       size != 0 && trial.output.size() < kMostOutput && poll(&output, 1, kPatienceMs) != 0;) {
    std::array<char, 4096> bytes;
    size = read(output.fd, bytes.data(), bytes.size());
    if (size > 0) trial.output.append(bytes.data(), size);
  }
  if (size != 0) kill(pid, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid, &trial.wait_status, 0));
  while (trial.output.ends_with('\n')) trial.output.pop_back();
  return trial;
}

}  // namespace

Startup::Startup(config::CommandLine command_line, std::vector<std::string> arguments)
    : command_line_(std::move(command_line)),
      arguments_(std::move(arguments)),
      keeper_path_(environment_or(keeper::kKeeperPathVariable)),
      state_dir_in_use_(command_line_.check_only ? "" : find_state_dir_in_use()) {
  if (keeper_path_.empty() || command_line_.check_only) return;
  fcntl(keeper::kFailureFd, F_SETFD, FD_CLOEXEC);
  const std::string failure = environment_or(keeper::kOldServerVariable);
  if (failure.empty() || !is_server_outdated()) return;
  server_warning_ = "this is the last server that worked, as the one on disk failed: " + failure;
  spdlog::warn("{}", server_warning_);
}

config::Settings Startup::load_checked(const std::optional<std::string>& text) const {
  config::Settings settings = command_line_.load(text);
  if (is_node(settings)) {
    check_node(settings);
  } else {
    rpc::check_certificate(settings.tls);
    if (config::shares_store(settings)) check_shared_store(settings);
  }
  node::load_plugins(settings);
  return settings;
}

// The certificate's files may be in the middle of a renewal, and the last good pair has a copy.
config::Settings Startup::load_last_good(const std::string& text) const {
  config::Settings settings = command_line_.load(text);
  node::load_plugins(settings);
  return settings;
}

config::Settings Startup::choose_settings() {
  const std::optional<std::string> last_good =
      state_dir_in_use_.empty() ? std::nullopt : try_read_file(last_good_file(state_dir_in_use_));
  if (!last_good) return load_checked();

  std::string failure = environment_or(keeper::kOldSettingsVariable);
  try {
    const config::Settings wanted = command_line_.load();
    if (wanted.text == *last_good) return load_last_good(*last_good);
    if (std::error_code absent;
        !std::filesystem::equivalent(wanted.state_dir, state_dir_in_use_, absent)) {
      failure = "state_dir cannot change in a restart; stop the daemon and start it";
    }
    if (failure.empty()) {
      config::Settings checked = load_checked(wanted.text);
      if (!is_node(checked)) rpc::check_new_addresses({}, checked);
      return checked;
    }
  } catch (const std::exception& error) {
    failure = error.what();
  }
  config::Settings settings = load_last_good(*last_good);
  const std::lock_guard lock(mutex_);
  settings_warning_ = "these are the last settings that worked, as the file's failed: " + failure;
  spdlog::warn("{}", settings_warning_);
  return settings;
}

void Startup::welcomed(const keeper::Welcome& welcome) {
  is_stopping_ = welcome.stop_requests() > 0;
}

void Startup::check_before_opening_store(const config::Settings& settings) {
  rpc::check_can_serve(settings);
}

void Startup::remember(const config::Settings& settings) {
  has_started_ = true;
  const std::filesystem::path file = last_good_file(settings.state_dir);
  if (try_read_file(file) == settings.text) return;
  try {
    // Not synced: it is read only by later servers of the same keeper.
    const std::filesystem::path draft = file.string() + ".new";
    write_file(draft, settings.text);
    std::filesystem::rename(draft, file);
  } catch (const std::system_error& error) {
    spdlog::warn("cannot keep the settings for a later server to fall back to: {}", error.what());
  }
}

void Startup::reloaded(const config::Settings& settings, bool is_all_in_force) {
  if (!is_all_in_force) return;
  remember(settings);
  const std::lock_guard lock(mutex_);
  settings_warning_.clear();
}

std::vector<std::string> Startup::warnings() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> warnings{server_warning_, settings_warning_};
  std::erase(warnings, "");
  return warnings;
}

bool Startup::is_server_outdated() const {
  std::error_code absent;
  return !std::filesystem::equivalent("/proc/self/exe", keeper::server_beside(keeper_path_),
                                      absent);
}

void Startup::check_next_server() const {
  std::vector<std::string> arguments = arguments_;
  if (!keeper_path_.empty()) arguments.front() = keeper::server_beside(keeper_path_);
  arguments.emplace_back("--check-config");
  const Trial trial = run_trial(arguments);
  // At a limit on processes, the next server will have the room that this one frees.
  if (trial.start_error == EAGAIN) return;
  std::string failure;
  if (trial.start_error != 0) {
    failure = std::strerror(trial.start_error);
  } else if (WIFSIGNALED(trial.wait_status)) {
    failure = fmt::format("it was ended by signal {}", WTERMSIG(trial.wait_status));
  } else if (trial.wait_status != 0 || trial.output.empty()) {
    failure = fmt::format("it exited with code {}: {}", WEXITSTATUS(trial.wait_status),
                          trial.output.empty() ? "it said nothing" : trial.output);
  }
  if (!failure.empty()) throw std::runtime_error(arguments.front() + " cannot run: " + failure);
}

void Startup::fail(const std::string& reason, int status) const {
  spdlog::error("{}", reason);
  flush_log();
  if (command_line_.check_only) _exit(status);
  // Until a server does start, open pages send their tokens to whoever takes the HTTP port.
  if (!is_first() && !has_started_) rpc::forget_sign_ins(state_dir_in_use_);
  if (!keeper_path_.empty()) {
    const std::string_view said = std::string_view(reason).substr(0, PIPE_BUF);
    std::ignore = write(keeper::kFailureFd, said.data(), said.size());
  } else if (!state_dir_in_use_.empty() && !is_stopping_) {
    // The keeper of release 1.0 gives up after five failed starts, and kills its commands. It does
    // not count a server that was killed.
    raise(SIGKILL);
  }
  _exit(status);
}

}  // namespace poold
