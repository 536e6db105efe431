#include "keeper/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <memory>

#include "common/posix.h"

namespace poold::keeper {
namespace {

std::string random_name() {
  std::uint64_t number = 0;
  std::ignore = getrandom(&number, sizeof number, GRND_INSECURE);
  return fmt::format("{:016x}", number);
}

// One walk over a scratch folder.
class Removal {
 public:
  explicit Removal(std::uint64_t& budget) : budget_(budget) {}

  // Returns whether another walk would find more to do.
  bool walk(const std::filesystem::path& top) {
    empty(AT_FDCWD, top.c_str(), 0);
    return has_moved_up_;
  }

 private:
  // Deeper folders are moved to the top for the next walk, which bounds the stack and descriptors.
  static constexpr int kMostDepth = 32;

  void empty(int parent, const char* name, int depth) {
    // Root needs no permission, and must not change modes in a folder that a user can rearrange.
    if (geteuid() != 0) fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW);
    if (depth == kMostDepth) {
      has_moved_up_ |= renameat(parent, name, top_, random_name().c_str()) == 0;
      return;
    }
    Fd fd(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    struct stat status {};
    if (!fd || fstat(fd.get(), &status) != 0) return;
    if (depth == 0) std::tie(top_, device_) = std::pair(fd.get(), status.st_dev);
    if (status.st_dev != device_) return;
    const std::unique_ptr<DIR, int (*)(DIR*)> entries(fdopendir(fd.get()), &closedir);
    if (!entries) return;
    const int folder = fd.release();
    for (const dirent* entry = nullptr;
         budget_ > 0 && (entry = readdir(entries.get())) != nullptr;) {
      const std::string_view found = entry->d_name;
      if (found == "." || found == "..") continue;
      --budget_;
      if (unlinkat(folder, entry->d_name, 0) == 0 || errno != EISDIR) continue;
      empty(folder, entry->d_name, depth + 1);
      unlinkat(folder, entry->d_name, AT_REMOVEDIR);
    }
  }

  std::uint64_t& budget_;
  int top_ = -1;
  dev_t device_ = 0;
  bool has_moved_up_ = false;
};

}  // namespace

std::filesystem::path new_scratch_path() {
  return environment_or("TMPDIR", "/tmp") + "/poold-task-" + random_name();
}

bool remove_scratch(const std::filesystem::path& folder, std::uint64_t most_entries) {
  if (rmdir(folder.c_str()) == 0 || errno == ENOENT) return true;
  while (Removal(most_entries).walk(folder)) continue;
  return rmdir(folder.c_str()) == 0 || most_entries > 0;
}

}  // namespace poold::keeper
