#include "keeper/server_process.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>

#include "common/units.h"

namespace poold::keeper {
namespace {

constexpr auto kFirstBackOff = std::chrono::milliseconds(25);
constexpr int kMostDoublings = 6;
// A server that was ready for this long was not crashing in a loop.
constexpr auto kHealthyUptime = std::chrono::seconds(2);
// Before its Hello, a server only reads its settings and loads its plugins.
constexpr auto kLongestWaitForHello = std::chrono::seconds(60);

constexpr int kOldServer = 1;
constexpr int kOldSettings = 2;
constexpr int kWaysToStart = 4;

}  // namespace

ServerProcess::ServerProcess(asio::io_context& io, std::vector<std::string> argv, Events events)
    : argv_(std::move(argv)), events_(std::move(events)), channel_(io), timer_(io) {}

Launch ServerProcess::next_launch() const {
  Launch launch{.argv = argv_, .is_server = true};
  launch.argv.front() = server_beside(argv_.front());
  const auto set = [&](const char* name, const auto& value) {
    launch.env.push_back(fmt::format("{}={}", name, value));
  };
  set(kKeeperPidVariable, getpid());
  set(kKeeperPathVariable, argv_.front());
  if (!state_dir_.empty()) set(kStateDirVariable, state_dir_);
  if ((fallback_ & kOldSettings) != 0) set(kOldSettingsVariable, failure_);
  if ((fallback_ & kOldServer) != 0 && last_good_binary_) {
    set(kOldServerVariable, failure_);
    launch.private_descriptor = last_good_binary_.get();
    launch.program = fmt::format("/proc/self/fd/{}", kFailureFd + 1);
  }
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("POOLD_KEEPER_"))
      launch.env.emplace_back(*variable);
  }
  return launch;
}

void ServerProcess::start() {
  try {
    FdPair channel = make_socket_pair();
    FdPair failure = make_pipe();
    fcntl(channel.ours.get(), F_SETFL, O_NONBLOCK);
    channel_.assign(channel.ours.release());
    failure_pipe_ = std::move(failure.ours);
    Launch launch = next_launch();
    launch.descriptors = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, channel.theirs.get(),
                          failure.theirs.get()};
    spawning_ = std::make_unique<Spawning>(std::move(launch));
  } catch (const std::runtime_error& error) {
    channel_.close();
    spdlog::error("cannot start the server: {}", error.what());
    return replace(1, error.what());
  }
  pid_ = spawning_->pid();
  await_messages();
  if (state_dir_.empty()) return;
  timer_.expires_after(kLongestWaitForHello);
  timer_.async_wait([this, server = pid_](const asio::error_code& cancelled) {
    if (cancelled || server != pid_ || greeted_with_) return;
    spdlog::error("the server has hung while starting; replacing it");
    kill(pid_, SIGKILL);
  });
}

void ServerProcess::give_up() {
  if (std::exchange(has_given_up_, true)) return;
  if (pid_ == 0) return events_.ended(1);
  kill(pid_, SIGKILL);
}

void ServerProcess::reaped(int status) {
  pid_ = 0;
  // Its last messages may say that it was ready, or release processes.
  for (int unread = 0; ioctl(channel_.native_handle(), FIONREAD, &unread) == 0 && unread > 0;) {
    if (!receive()) break;
  }
  channel_.close();
  inbox_ = {};
  outbox_.clear();
  outbox_sent_ = 0;
  awaits_room_ = false;
  replace(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status), why_failed(status));
}

// Logs what the server has not logged itself.
std::string ServerProcess::why_failed(int status) const {
  std::array<char, PIPE_BUF> said{};
  if (read(failure_pipe_.get(), said.data(), said.size() - 1) > 0) return said.data();
  const std::optional<SpawnError> error = spawning_->failure();
  if (!error && WIFEXITED(status)) {
    return fmt::format("the server exited with code {}", WEXITSTATUS(status));
  }
  std::string failure =
      error ? error->what() : fmt::format("the server was ended by signal {}", WTERMSIG(status));
  spdlog::error("{}", failure);
  return failure;
}

void ServerProcess::replace(int status, const std::string& failure) {
  const auto ready_since = std::exchange(ready_since_, std::nullopt);
  pinged_at_.reset();
  greeted_with_.reset();
  const bool is_first_start = state_dir_.empty();
  const bool has_stopped_cleanly = ready_since && status == 0;
  // A mistake in the settings ends the daemon's first start. A kill from outside does not.
  const bool cannot_ever_start = !ready_since && is_first_start && status != 128 + SIGKILL;
  if (has_given_up_ || has_stopped_cleanly || cannot_ever_start) {
    has_given_up_ = true;
    return events_.ended(status);
  }
  events_.lost();

  if (!ready_since && !is_first_start) {
    if (fallback_ == 0) failure_ = failure;
    fallback_ = (fallback_ + 1) % kWaysToStart;
    if (fallback_ != 0) return start();
    events_.cannot_start(failure_);
    if (has_given_up_) return;
  }
  if (ready_since && Clock::now() - *ready_since > kHealthyUptime) quick_crashes_ = 0;
  if (ready_since && (status == kRestartStatus || quick_crashes_++ == 0)) return start();
  if (!ready_since) ++quick_crashes_;
  const auto delay = kFirstBackOff * (1 << std::clamp(quick_crashes_ - 2, 0, kMostDoublings));
  spdlog::warn("the server keeps failing; starting it again in {}", format_duration(delay));
  timer_.expires_after(delay);
  timer_.async_wait([this](const asio::error_code&) {
    if (!has_given_up_) start();
  });
}

void ServerProcess::await_messages() {
  channel_.async_wait(asio::posix::descriptor_base::wait_read,
                      [this, server = pid_](const asio::error_code& closed) {
                        if (!closed && server == pid_ && receive()) await_messages();
                      });
}

bool ServerProcess::receive() {
  if (!inbox_.receive(channel_.native_handle())) return false;
  try {
    for (ToKeeper message; inbox_.next(message);) {
      if (message.has_hello()) greeted_with_ = message.hello().state_dir();
      if (message.has_ready()) on_ready();
      if (message.has_pong()) pinged_at_.reset();
      events_.message(message, inbox_);
    }
  } catch (const std::exception& error) {
    spdlog::error("replacing the server: {}", error.what());
    if (pid_ != 0) kill(pid_, SIGKILL);
    return false;
  }
  return true;
}

void ServerProcess::on_ready() {
  ready_since_ = Clock::now();
  state_dir_ = greeted_with_.value_or(state_dir_);
  fallback_ = 0;
  // What really runs, should the file on disk be a script, or have been replaced already.
  Fd binary(open(fmt::format("/proc/{}/exe", pid_).c_str(), O_PATH | O_CLOEXEC));
  if (binary) last_good_binary_ = std::move(binary);
}

void ServerProcess::send(const ToServer& message) {
  if (pid_ != 0) outbox_ += encode(message);
}

void ServerProcess::flush() {
  if (outbox_.empty() || awaits_room_) return;
  const ssize_t sent = ::send(channel_.native_handle(), outbox_.data() + outbox_sent_,
                              outbox_.size() - outbox_sent_, MSG_NOSIGNAL);
  // A server that has gone is about to be reaped.
  const bool has_gone = sent < 0 && errno != EAGAIN && errno != EINTR;
  outbox_sent_ += std::max<ssize_t>(sent, 0);
  if (has_gone || outbox_sent_ == outbox_.size()) {
    std::string().swap(outbox_);
    outbox_sent_ = 0;
    return;
  }
  if (outbox_sent_ > outbox_.size() / 2) outbox_.erase(0, std::exchange(outbox_sent_, 0));
  awaits_room_ = true;
  channel_.async_wait(asio::posix::descriptor_base::wait_write,
                      [this, server = pid_](const asio::error_code& closed) {
                        if (!closed && server == pid_) awaits_room_ = false;
                      });
}

void ServerProcess::ping_or_kill(Clock::duration patience) {
  if (!ready_since_) return;
  if (!pinged_at_) {
    pinged_at_ = Clock::now();
    ToServer message;
    message.mutable_ping();
    send(message);
  } else if (Clock::now() - *pinged_at_ > patience) {
    spdlog::error("the server has not answered for {}; replacing it", format_duration(patience));
    kill(pid_, SIGKILL);
  }
}

}  // namespace poold::keeper
