#include "common/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cstring>
#include <memory>
#include <random>
#include <set>

#include "common/cleanup.h"
#include "common/posix.h"
#include "common/text.h"

namespace poold {
namespace {

// Ends a walk through countless folders, or through links that lead back up.
constexpr std::size_t kMostVisits = 10 * kMostFiles;
// openat2 gives EAGAIN if anything on the machine is renamed while it follows a ".." in a link.
constexpr int kMostTriesToOpen = 1000;

[[noreturn]] void throw_errno() {
  throw std::runtime_error(errno == EXDEV ? "a link leads out of the folder"
                                          : std::strerror(errno));
}

Fd open_beneath(int folder, const std::string& path, std::uint64_t flags) {
  open_how how{.flags = flags | O_CLOEXEC, .resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS};
  for (int tries = 1;; ++tries) {
    Fd file(static_cast<int>(syscall(SYS_openat2, folder, path.c_str(), &how, sizeof how)));
    if (file) return file;
    if (errno != EAGAIN || tries == kMostTriesToOpen) throw_errno();
  }
}

// Opens the file to those whom the one that it replaces was open to, and to nobody else.
void take_over_mode(int file, const struct stat& old, bool is_executable) {
  mode_t mode = old.st_mode & (is_executable ? 0777 : 0666);
  if (is_executable && (mode & S_IXUSR) == 0) mode |= (mode & 0444) >> 2;
  if (fchown(file, -1, old.st_gid) != 0) mode &= ~S_IRWXG;
  fchmod(file, mode);  // Where modes cannot be set, it keeps the private one that it was made with.
}

}  // namespace

std::string inner_path(std::string_view path) {
  const auto require = [](bool holds, const std::string& complaint) {
    if (!holds) throw std::invalid_argument(complaint);
  };
  require(!path.empty(), "it is empty");
  require(path.size() <= kLongestFilePath,
          fmt::format("it is longer than {} bytes", kLongestFilePath));
  require(is_utf8(path) && path.find('\0') == std::string_view::npos,
          "it is not UTF-8, or contains NUL");
  std::filesystem::path normal;
  for (const std::filesystem::path& part : std::filesystem::path(path)) {
    require(part != ".." && !part.is_absolute(), "it must be a relative path without '..'");
    if (!part.empty() && part != ".") normal /= part;
  }
  return normal.empty() ? "." : normal.string();
}

void FileCollector::add(std::string_view path) try {
  if (++visits_ > kMostVisits) throw std::runtime_error("there are too many files and folders");
  const std::string inner = inner_path(path);
  struct stat status {};
  if (fstat(open_beneath(folder_, inner, O_PATH).get(), &status) != 0) throw_errno();
  if (S_ISDIR(status.st_mode)) return add_folder(inner);
  if (!S_ISREG(status.st_mode)) throw std::runtime_error("it is neither a file nor a folder");
  add_file(inner, status.st_size, (status.st_mode & S_IXUSR) != 0);
} catch (const std::exception& error) {
  if (failure_.empty()) failure_ = as_message(fmt::format("{}: {}", path, error.what()));
}

void FileCollector::add_file(const std::string& path, std::uint64_t size, bool is_executable) {
  if (files_.contains(path)) return;
  if (files_.size() == kMostFiles) {
    throw std::runtime_error(fmt::format("there are more than {} files", kMostFiles));
  }
  if (size > limit_ - bytes_) {
    throw std::runtime_error(fmt::format(
        "it is {} bytes, and limits.max_payload_bytes leaves room for {}", size, limit_ - bytes_));
  }
  // It may have been replaced since it was looked at, and so nothing here blocks.
  const Fd file = open_beneath(folder_, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  std::string data(size, '\0');
  for (std::size_t done = 0; done < data.size();) {
    const ssize_t got =
        pread(file.get(), &data[done], data.size() - done, static_cast<off_t>(done));
    if (got < 0) throw_errno();
    if (got == 0) data.resize(done);
    done += got;
  }
  bytes_ += data.size();
  files_[path] = {std::move(data), is_executable};
}

void FileCollector::add_folder(const std::string& path) {
  Fd folder = open_beneath(folder_, path, O_RDONLY | O_DIRECTORY);
  std::unique_ptr<DIR, int (*)(DIR*)> entries(fdopendir(folder.get()), &closedir);
  if (!entries) throw_errno();
  folder.release();
  std::set<std::string> names;
  while (const dirent* entry = names.size() <= kMostVisits ? readdir(entries.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace(name);
  }
  entries.reset();
  for (const std::string& name : names) {
    add(path == "." ? name : fmt::format("{}/{}", path, name));
    if (visits_ > kMostVisits) return;
  }
}

void write_beneath(int folder, std::string_view path, std::string_view data, bool is_executable) {
  const std::filesystem::path inner = inner_path(path);
  std::filesystem::path reached = ".";
  Fd parent = open_beneath(folder, reached, O_PATH | O_DIRECTORY);
  for (const std::filesystem::path& part : inner.parent_path()) {
    if (mkdirat(parent.get(), part.c_str(), 0777) != 0 && errno != EEXIST) throw_errno();
    parent = open_beneath(folder, reached /= part, O_PATH | O_DIRECTORY);
  }
  const std::string draft = fmt::format(".poold-{:08x}", std::random_device()());
  struct stat old {};
  const bool replaces_file =
      fstatat(parent.get(), inner.filename().c_str(), &old, AT_SYMLINK_NOFOLLOW) == 0 &&
      S_ISREG(old.st_mode);
  const mode_t mode = (is_executable ? 0777 : 0666) & (replaces_file ? S_IRWXU : 0777);
  const Fd file(openat(parent.get(), draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file) throw_errno();
  const Cleanup remove_draft([&] { unlinkat(parent.get(), draft.c_str(), 0); });
  if (replaces_file) take_over_mode(file.get(), old, is_executable);
  write_all(file.get(), data, "a write failed");
  if (renameat(parent.get(), draft.c_str(), parent.get(), inner.filename().c_str()) != 0) {
    throw_errno();
  }
}

}  // namespace poold
