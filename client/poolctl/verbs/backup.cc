#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <google/protobuf/struct.pb.h>

#include <csignal>
#include <ctime>

#include "common/cleanup.h"
#include "common/files.h"
#include "common/posix.h"
#include "common/units.h"
#include "poolctl/exit.h"
#include "poolctl/format.h"
#include "poolctl/print.h"
#include "poolctl/verbs.h"

namespace poold::ctl {
namespace {

namespace fs = std::filesystem;

// Writes a tar archive. Throws std::runtime_error.
class TarWriter {
 public:
  TarWriter(int fd, std::string name) : name_(std::move(name)) {
    require(archive_write_set_format_pax_restricted(tar_.get()));
    require(archive_write_open_fd(tar_.get(), fd));
  }

  void add(const v1::BackupResponse& piece) {
    if (!piece.path().empty()) begin_file(inner_path(piece.path()), piece.size());
    if (piece.data().size() > bytes_owed_) throw std::runtime_error("the daemon sent too much");
    bytes_owed_ -= piece.data().size();
    require(archive_write_data(tar_.get(), piece.data().data(), piece.data().size()));
  }

  void finish() {
    require_whole_file();
    require(archive_write_close(tar_.get()));
  }

  std::uint64_t files() const { return files_; }

 private:
  void begin_file(const std::string& path, std::uint64_t size) {
    require_whole_file();
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         &archive_entry_free);
    archive_entry_set_pathname(entry.get(), path.c_str());
    archive_entry_set_size(entry.get(), static_cast<la_int64_t>(size));
    archive_entry_set_mode(entry.get(), AE_IFREG | 0600);
    archive_entry_set_mtime(entry.get(), std::time(nullptr), 0);
    require(archive_write_header(tar_.get(), entry.get()));
    bytes_owed_ = size;
    ++files_;
  }

  // The library would fill it up with zeros.
  void require_whole_file() const {
    if (bytes_owed_ > 0) throw std::runtime_error("the daemon sent only part of a file");
  }

  void require(la_ssize_t result) const {
    if (result >= 0) return;
    throw std::system_error(archive_errno(tar_.get()), std::generic_category(),
                            "cannot write " + name_);
  }

  const std::string name_;
  const std::unique_ptr<archive, int (*)(archive*)> tar_{archive_write_new(), &archive_write_free};
  std::uint64_t bytes_owed_ = 0;
  std::uint64_t files_ = 0;
};

// It is written beside the file, and takes its name only once it is whole and synced.
int back_up(Session& session, const std::string& name) {
  if (name.empty() || name == "-" || (fs::exists(name) && !fs::is_regular_file(name)))
    throw std::invalid_argument("the backup must go to a regular file, and '" + name + "' is none");
  const fs::path file = fs::weakly_canonical(fs::absolute(name));
  if (fs::exists(file.parent_path() / "poold.lock"))
    throw std::invalid_argument("'" + name + "' is in a daemon's state folder; choose another");
  std::string draft = file.string() + ".partial-XXXXXX";
  hold_interrupts();
  const Fd fd(check(mkostemp(draft.data(), O_CLOEXEC), "cannot write " + name));
  const Cleanup remove_draft([draft] { unlink(draft.c_str()); });
  on_interrupt([draft](int) {
    unlink(draft.c_str());
    warn("interrupted; no backup was written");
    leave(kFailure);
  });
  std::signal(SIGXFSZ, SIG_IGN);

  TarWriter tar(fd.get(), name);
  session.daemon().back_up([&](const v1::BackupResponse& piece) { tar.add(piece); });
  tar.finish();
  check(fsync(fd.get()), "cannot write " + name);
  const std::uint64_t size = fs::file_size(draft);
  fs::rename(draft, file);
  check(fsync(open_file(file.parent_path(), O_RDONLY).get()), "cannot sync the folder of " + name);

  if (!session.json) {
    fmt::print("wrote {}: {}, {}\n", printable(name), count_of(tar.files(), "file"),
               format_size(size));
    return kSuccess;
  }
  google::protobuf::Struct summary;
  (*summary.mutable_fields())["file"].set_string_value(as_message(file.string()));
  (*summary.mutable_fields())["bytes"].set_string_value(std::to_string(size));
  print_json(summary);
  return kSuccess;
}

}  // namespace

void add_backup(Syntax& program) {
  Syntax verb = program.verb(
      "backup", "Save the store, output and TLS identity to a tar file, while work runs",
      "  poolctl backup poold.tar\n"
      "  mkdir -m 700 STATE_DIR && tar -xf poold.tar -C STATE_DIR    # to restore it");
  auto& name = verb.hold<std::string>();
  verb.argument("FILE", "Replaced only once the new one is whole", Syntax::Count::kOne,
                [&](const std::string& text) { name = text; });
  verb.action([&](Session& session) { return back_up(session, name); });
}

}  // namespace poold::ctl
