#include "keeper/server_process.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>

#include "common/units.h"
#include "keeper/spawn.h"

namespace poold::keeper {
namespace {

using namespace std::chrono_literals;

constexpr auto kFirstBackOff = 25ms;
constexpr int kMostDoublings = 6;
// A server that was ready for this long was not crashing in a loop.
constexpr auto kHealthyUptime = 2s;
// Giving up ends the running commands, so a daemon that has worked before gets a few tries.
constexpr int kTriesAfterSuccess = 5;

}  // namespace

ServerProcess::ServerProcess(asio::io_context& io, std::vector<std::string> argv, Events events)
    : argv_(std::move(argv)), events_(std::move(events)), channel_(io), back_off_(io) {}

void ServerProcess::start() {
  try {
    FdPair ends = make_socket_pair();
    Launch launch;
    launch.argv = argv_;
    launch.env = {fmt::format("{}={}", kKeeperPidVariable, getpid())};
    for (char** variable = environ; *variable != nullptr; ++variable) {
      launch.env.emplace_back(*variable);
    }
    launch.descriptors = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, ends.theirs.get()};
    launch.dies_with_keeper = false;  // It outlives the keeper just long enough to clean up.
    pid_ = spawn(launch);
    fcntl(ends.ours.get(), F_SETFL, O_NONBLOCK);
    channel_.assign(ends.ours.release());
  } catch (const std::runtime_error& error) {
    spdlog::error("cannot start the server: {}", error.what());
    return replace(1, false);
  }
  await_messages();
}

void ServerProcess::give_up() {
  has_given_up_ = true;
  if (pid_ != 0) kill(pid_, SIGKILL);
}

void ServerProcess::reap() {
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  // Its last messages may say that it was ready, or release processes.
  for (int unread = 0; ioctl(channel_.native_handle(), FIONREAD, &unread) == 0 && unread > 0;) {
    if (!receive()) break;
  }
  channel_.close();
  inbox_ = {};
  outbox_.clear();
  if (WIFSIGNALED(status)) {
    spdlog::error("the server was ended by signal {}", WTERMSIG(status));
    return replace(128 + WTERMSIG(status), WTERMSIG(status) == SIGKILL);
  }
  replace(WEXITSTATUS(status), false);
}

void ServerProcess::replace(int status, bool killed) {
  const auto ready_since = std::exchange(ready_since_, std::nullopt);
  pinged_at_.reset();
  const bool cannot_start =
      !ready_since && !killed && ++failed_starts_ >= (ever_ready_ ? kTriesAfterSuccess : 1);
  if (status == 0 || cannot_start || has_given_up_) return events_.ended(status);
  events_.lost();

  if (ready_since && Clock::now() - *ready_since > kHealthyUptime) quick_crashes_ = 0;
  if (status == kRestartStatus || quick_crashes_++ == 0) return start();
  const auto delay = kFirstBackOff * (1 << std::min(quick_crashes_ - 2, kMostDoublings));
  spdlog::warn("the server keeps failing; starting it again in {}", format_duration(delay));
  back_off_.expires_after(delay);
  back_off_.async_wait([this](const asio::error_code&) { start(); });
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
      if (message.has_ready()) {
        ready_since_ = Clock::now();
        ever_ready_ = true;
        failed_starts_ = 0;
      }
      if (message.has_pong()) pinged_at_.reset();
      events_.message(message, inbox_);
    }
  } catch (const std::runtime_error& error) {
    spdlog::error("replacing the server: {}", error.what());
    if (pid_ != 0) kill(pid_, SIGKILL);
    return false;
  }
  return true;
}

void ServerProcess::send(const ToServer& message) {
  if (pid_ == 0) return;
  const bool flushing = !outbox_.empty();
  outbox_ += encode(message);
  if (!flushing) flush();
}

void ServerProcess::flush() {
  const ssize_t sent =
      ::send(channel_.native_handle(), outbox_.data(), outbox_.size(), MSG_NOSIGNAL);
  if (sent < 0 && errno != EAGAIN && errno != EINTR) return;  // reap() follows.
  outbox_.erase(0, std::max<ssize_t>(sent, 0));
  if (outbox_.empty()) return;
  channel_.async_wait(asio::posix::descriptor_base::wait_write,
                      [this, server = pid_](const asio::error_code& closed) {
                        if (!closed && server == pid_) flush();
                      });
}

void ServerProcess::check_pulse(Clock::duration patience) {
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
