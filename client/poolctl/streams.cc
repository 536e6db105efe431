#include "poolctl/streams.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>

namespace poold::ctl {
namespace {

std::FILE* const original_stdout = stdout;
std::atomic<bool> survives_broken_pipe{false};
std::atomic<int> first_output_failure{0};

// Returns the errno, or 0. O_NONBLOCK is shared with other processes, so it is not ours to clear.
int write_blocking(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    if (const ssize_t written = write(fd, bytes.data(), bytes.size()); written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd writable{fd, POLLOUT};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

ssize_t write_stdout(void* /*cookie*/, const char* data, std::size_t size) {
  // Nothing is written after a gap.
  if (first_output_failure == 0) first_output_failure = write_blocking(STDOUT_FILENO, {data, size});
  if (first_output_failure == 0) return static_cast<ssize_t>(size);
  if (first_output_failure == EPIPE && !survives_broken_pipe) {
    std::signal(SIGPIPE, SIG_DFL);
    std::raise(SIGPIPE);
  }
  errno = first_output_failure;
  return 0;
}

ssize_t write_stderr(void* /*cookie*/, const char* data, std::size_t size) {
  write_blocking(STDERR_FILENO, {data, size});
  return static_cast<ssize_t>(size);
}

// Otherwise the next file or socket would get the number, and the stream's bytes.
void occupy_if_closed(int fd, int mode) {
  if (fcntl(fd, F_GETFD) < 0) open("/dev/null", mode);
}

// Before the static initializers, as one of gRPC's opens a descriptor.
[[gnu::constructor(101)]] void occupy_closed_streams() {
  // The first two are opened the wrong way round, so that using them is still an error.
  occupy_if_closed(STDIN_FILENO, O_WRONLY);
  occupy_if_closed(STDOUT_FILENO, O_RDONLY);
  occupy_if_closed(STDERR_FILENO, O_WRONLY);
}

}  // namespace

void set_up_standard_streams() {
  std::signal(SIGPIPE, SIG_IGN);

  static char buffer[64 << 10];
  stdout = fopencookie(nullptr, "w", {.write = &write_stdout});
  std::setvbuf(stdout, buffer, isatty(STDOUT_FILENO) != 0 ? _IOLBF : _IOFBF, sizeof buffer);
  stderr = fopencookie(nullptr, "w", {.write = &write_stderr});
  std::setvbuf(stderr, nullptr, _IONBF, 0);
}

void survive_broken_pipe() { survives_broken_pipe = true; }

void write_output(std::string_view bytes) {
  std::fwrite(bytes.data(), 1, bytes.size(), stdout);
  if (first_output_failure != 0) throw OutputError(first_output_failure);
}

void write_error_output(std::string_view bytes) {
  flush_output();
  if (const int failure = write_blocking(STDERR_FILENO, bytes)) throw OutputError(failure);
}

void flush_output() {
  std::fflush(stdout);
  if (first_output_failure != 0) throw OutputError(first_output_failure);
}

int output_failure() { return first_output_failure; }

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 4 ? size.ws_col : 80;
}

std::FILE* terminal_stream() { return original_stdout; }

}  // namespace poold::ctl
