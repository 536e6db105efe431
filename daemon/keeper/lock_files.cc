#include "keeper/lock_files.h"

#include <fcntl.h>
#include <sys/stat.h>

namespace poold::keeper {

void LockFiles::lock(const std::string& path) {
  // A file that has been removed, as with its folder at a logout, locks nothing, and is made again.
  if (struct stat status{};
      files_.contains(path) && fstat(files_[path].get(), &status) == 0 && status.st_nlink > 0) {
    return;
  }
  Fd file = try_lock_file(path);
  if (!file) {
    throw std::runtime_error("another poold is running: it holds " + path +
                             "; stop it, or give this one its own --state-dir and --listen");
  }
  fchmod(file.get(), 0644);  // Clients look at it.
  std::ignore = ftruncate(file.get(), 0);
  files_[path] = std::move(file);
}

void LockFiles::post_notice(const std::string& notice, Background& writing) {
  if (std::exchange(notice_, notice) == notice) return;
  for (const auto& [path, held] : files_) {
    const auto file = std::make_shared<Fd>(fcntl(held.get(), F_DUPFD_CLOEXEC, 0));
    writing.run([file, notice] {
      std::ignore = pwrite(file->get(), notice.data(), notice.size(), 0);
      std::ignore = ftruncate(file->get(), static_cast<off_t>(notice.size()));
    });
  }
}

}  // namespace poold::keeper
