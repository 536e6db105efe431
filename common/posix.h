#pragma once

#include <unistd.h>

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace poold {

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd() {
    if (fd_ >= 0) close(fd_);
  }

  explicit operator bool() const { return fd_ >= 0; }
  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }

 private:
  int fd_ = -1;
};

// Returns the result of a system call, or throws std::system_error if it is negative.
template <class Result>
Result check(Result result, std::string_view what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), std::string(what));
  return result;
}

// Both ends are close-on-exec. `ours` of a pipe is the reading end, and does not block.
struct FdPair {
  Fd ours;
  Fd theirs;
};
FdPair make_pipe();
FdPair make_socket_pair();

// These throw std::system_error, naming the file. New files and folders are the owner's alone.
Fd open_file(const std::filesystem::path& path, int flags);
void write_all(int fd, std::string_view data, std::string_view what);
void write_file(const std::filesystem::path& path, std::string_view data);
void make_private_folders(const std::filesystem::path& path);

// Waits for input even if the descriptor does not block. Returns 0 at the end.
std::size_t read_some(int fd, std::span<char> buffer, std::string_view what);
// Stops once it has more than `limit` bytes.
std::string read_all(int fd, std::string_view what, std::size_t limit = std::string::npos);
std::string read_file(const std::filesystem::path& path);
std::optional<std::string> try_read_file(const std::filesystem::path& path);

// The lock lasts as long as the descriptor. Returns no descriptor if another process holds it.
Fd try_lock_file(const std::filesystem::path& path);
bool is_file_locked(const std::filesystem::path& path);

std::string environment_or(const char* name, std::string_view fallback = {});

}  // namespace poold
