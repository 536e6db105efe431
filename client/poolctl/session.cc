#include "poolctl/session.h"

#include <poll.h>
#include <sys/stat.h>

#include <csignal>
#include <thread>

#include "api/json.h"
#include "common/locations.h"
#include "common/posix.h"
#include "common/units.h"
#include "poolctl/streams.h"

namespace poold::ctl {

void Session::declare(Syntax& syntax) {
  destination_.declare(syntax);
  syntax.flag("--json", "Print JSON", json);
}

const client::Options& Session::options() {
  return options_ ? *options_ : options_.emplace(destination_.resolve());
}

client::Client& Session::daemon() { return client_ ? *client_ : client_.emplace(options()); }

bool Session::daemon_is_own() {
  const auto socket = socket_path_of(address());
  if (!socket) return false;
  // The lock file has the same owner, and is there while the socket is being replaced.
  struct stat status {};
  if ((stat(socket->c_str(), &status) == 0 || stat(lock_file_of(*socket).c_str(), &status) == 0) &&
      status.st_uid == geteuid()) {
    return true;
  }
  if (options().use_token_on_socket) return false;
  // Only the users' socket is open to all. If a restart is replacing it, a call waits for that.
  if (access(socket->c_str(), W_OK) != 0) daemon().call(v1::GetHealthRequest());
  return stat(socket->c_str(), &status) == 0 && (status.st_mode & S_IWOTH) != 0;
}

void print_json(const google::protobuf::Message& message) { write_output(json_of(message) + '\n'); }

sigset_t hold_interrupts() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

void on_interrupt(std::function<void(int)> handle) {
  std::thread([signals = hold_interrupts(), handle = std::move(handle)] {
    for (int count = 1, signal = 0; sigwait(&signals, &signal) == 0; ++count)
      std::thread(handle, count).detach();
  }).detach();
}

void leave_at(std::chrono::steady_clock::time_point deadline, int status, std::string message) {
  std::thread([=, line = "poolctl: " + std::move(message) + "\n"] {
    std::this_thread::sleep_until(deadline);
    // Past stdio, whose locks a blocked write may hold.
    if (pollfd writable{STDERR_FILENO, POLLOUT}; poll(&writable, 1, 0) == 1)
      std::ignore = write(STDERR_FILENO, line.data(), line.size());
    _exit(status);
  }).detach();
}

void leave(int status) {
  std::fflush(stdout);
  if (output_failure() != 0 && status == 0) {
    warn("{}", OutputError(output_failure()).what());
    status = 1;
  }
  _exit(status);
}

std::uint64_t parse_id(const std::string& text) {
  try {
    return parse_number(text);
  } catch (const std::invalid_argument&) {
    throw std::invalid_argument("'" + text + "' is not a task's id");
  }
}

const std::string& utf8(const std::string& text, std::string_view what) {
  if (!is_utf8(text))
    throw std::invalid_argument(fmt::format("{} is not UTF-8: {}", what, as_message(text)));
  return text;
}

}  // namespace poold::ctl
