#include "keeper/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <charconv>
#include <memory>

#include "common/posix.h"

namespace poold::keeper {
namespace {

std::string random_name() {
  std::uint64_t number = 0;
  std::ignore = getrandom(&number, sizeof number, GRND_INSECURE);
  return fmt::format("{:016x}", number);
}

// A folder for another user ends in ".UID.GID". Its owner would not tell, since the user can put
// another folder in its place; and the name is all that the ledger has after a crash.
std::optional<User> user_of_scratch(const std::filesystem::path& folder) {
  const auto id_in = [](const std::string& extension) {
    std::uint32_t id = -1;
    std::from_chars(extension.data() + 1, extension.data() + extension.size(), id);
    return id;
  };
  if (!folder.stem().has_extension()) return std::nullopt;
  User user;
  user.set_uid(id_in(folder.stem().extension()));
  user.set_gid(id_in(folder.extension()));
  return user;
}

// One walk over a scratch folder.
class Removal {
 public:
  Removal(std::uint64_t& budget, bool is_root) : budget_(budget), is_root_(is_root) {}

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
    if (!is_root_) fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW);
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
  const bool is_root_;
  int top_ = -1;
  dev_t device_ = 0;
  bool has_moved_up_ = false;
};

}  // namespace

Cleanup with_rights_of(const User& user) {
  constexpr std::string_view kWhat = "cannot take the user's rights";
  std::vector<gid_t> own(check(getgroups(0, nullptr), kWhat));
  check(getgroups(static_cast<int>(own.size()), own.data()), kWhat);
  // glibc's setgroups() would change every thread.
  check(syscall(SYS_setgroups, user.groups_size(), user.groups().data()), kWhat);
  Cleanup restore([own] {
    setfsuid(geteuid());
    setfsgid(getegid());
    syscall(SYS_setgroups, own.size(), own.data());
    prctl(PR_SET_DUMPABLE, 1);  // A change of ids clears it.
  });
  setfsgid(user.gid());
  setfsuid(user.uid());
  // They report no error, only the id that held before.
  if (static_cast<gid_t>(setfsgid(user.gid())) != user.gid() ||
      static_cast<uid_t>(setfsuid(user.uid())) != user.uid()) {
    throw std::system_error(EPERM, std::generic_category(), std::string(kWhat));
  }
  return restore;
}

std::filesystem::path new_scratch_path(const std::optional<User>& user) {
  return environment_or("TMPDIR", "/tmp") + "/poold-task-" + random_name() +
         (user ? fmt::format(".{}.{}", user->uid(), user->gid()) : "");
}

bool remove_scratch(const std::filesystem::path& folder, std::uint64_t most_entries) {
  if (rmdir(folder.c_str()) == 0 || errno == ENOENT) return true;
  try {
    // A user can move a folder here that holds what they may not remove.
    const std::optional<User> user = user_of_scratch(folder);
    const Cleanup rights = user ? with_rights_of(*user) : Cleanup();
    while (Removal(most_entries, !user && geteuid() == 0).walk(folder)) continue;
  } catch (const std::system_error&) {  // Then it stays.
    return true;
  }
  return rmdir(folder.c_str()) == 0 || most_entries > 0;
}

}  // namespace poold::keeper
