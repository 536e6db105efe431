#include "common/posix.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <cstdlib>

namespace poold {
namespace {

struct flock whole_file_lock() {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  lock.l_whence = SEEK_SET;
  return lock;
}

}  // namespace

FdPair make_pipe() {
  std::array<int, 2> ends{};
  check(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  return {Fd(ends[0]), Fd(ends[1])};
}

FdPair make_socket_pair() {
  std::array<int, 2> ends{};
  check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "cannot make a socket");
  return {Fd(ends[0]), Fd(ends[1])};
}

Fd open_file(const std::filesystem::path& path, int flags) {
  const std::string what = "cannot open " + path.string();
  return Fd(check(open(path.c_str(), flags | O_CLOEXEC, 0600), what));
}

void write_all(int fd, std::string_view data, std::string_view what) {
  while (!data.empty()) {
    data.remove_prefix(check(TEMP_FAILURE_RETRY(write(fd, data.data(), data.size())), what));
  }
}

void write_file(const std::filesystem::path& path, std::string_view data) {
  write_all(open_file(path, O_WRONLY | O_CREAT | O_TRUNC).get(), data,
            "cannot write " + path.string());
}

void make_private_folders(const std::filesystem::path& path) {
  const std::string what = "cannot make the folder " + path.string();
  if (mkdir(path.c_str(), 0700) == 0 || errno == EEXIST) return;
  if (errno != ENOENT || !path.has_parent_path()) check(-1, what);
  make_private_folders(path.parent_path());
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) check(-1, what);
}

std::size_t read_some(int fd, std::span<char> buffer, std::string_view what) {
  for (pollfd readable{fd, POLLIN};; poll(&readable, 1, -1)) {
    const ssize_t size = TEMP_FAILURE_RETRY(read(fd, buffer.data(), buffer.size()));
    if (size >= 0 || errno != EAGAIN) return check(size, what);
  }
}

std::string read_all(int fd, std::string_view what, std::size_t limit) {
  std::string data;
  std::array<char, 65536> buffer;
  while (data.size() <= limit) {
    const std::size_t size = read_some(fd, buffer, what);
    if (size == 0) break;
    data.append(buffer.data(), size);
  }
  return data;
}

std::string read_file(const std::filesystem::path& path) {
  // Far above any file that is read whole. A user's path may be that of a device without an end.
  constexpr std::size_t kLargestFile = 64 << 20;
  const std::string what = "cannot read " + path.string();
  std::string data = read_all(open_file(path, O_RDONLY).get(), what, kLargestFile);
  if (data.size() <= kLargestFile) return data;
  throw std::system_error(std::make_error_code(std::errc::file_too_large),
                          what + ", which has more than 64MiB");
}

std::optional<std::string> try_read_file(const std::filesystem::path& path) {
  try {
    return read_file(path);
  } catch (const std::system_error&) {
    return std::nullopt;
  }
}

Fd try_lock_file(const std::filesystem::path& path) {
  Fd file = open_file(path, O_RDWR | O_CREAT | O_NOFOLLOW);
  struct flock lock = whole_file_lock();
  return fcntl(file.get(), F_OFD_SETLK, &lock) == 0 ? std::move(file) : Fd();
}

bool is_file_locked(const std::filesystem::path& path) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct flock lock = whole_file_lock();
  return file && fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

std::string environment_or(const char* name, std::string_view fallback) {
  const char* value = std::getenv(name);
  return std::string(value != nullptr && *value != '\0' ? value : fallback);
}

}  // namespace poold
