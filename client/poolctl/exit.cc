#include "poolctl/exit.h"

#include <poll.h>
#include <unistd.h>

#include <thread>

#include "poolctl/print.h"
#include "poolctl/streams.h"

namespace poold::ctl {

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
    // This bypasses stdio, whose locks a blocked write may hold.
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

}  // namespace poold::ctl
