#pragma once

#include <functional>

#include "common/posix.h"
#include "store/sqlite.h"

namespace poold::store {

// The connection that writes, with the care of the write-ahead log and of disk space. For one
// thread. Throws SqliteError.
//
// To free space takes a transaction, which needs room in the log; and the log is emptied by a
// checkpoint, which needs room in the database. So the start of the log is allocated for good, and
// no transaction commits before the database's share of it is allocated too. Then a full disk can
// stop neither.
class WriteConnection {
 public:
  // What a transaction may take of the disk.
  enum class Purpose {
    kFreeSpace,  // Nothing.
    kProgress,   // All there is. It is for work that has been accepted.
    kNewWork,    // It leaves headroom for that.
    kProbe,      // It leaves room for new work too.
  };

  explicit WriteConnection(const std::filesystem::path& file);

  // For queries, and for the statements of a write().
  Connection* operator->() { return &database_; }
  Connection& operator*() { return database_; }

  // Runs `body` in a transaction, and returns once that is synced. It may run `body` twice.
  void write(Purpose purpose, const std::function<void()>& body);

  // Whether a crash could bring back a write that has failed.
  bool is_in_doubt() const { return is_in_doubt_; }

  // Empties the log and cuts both files to size. False if a reader was in the way.
  bool trim();

 private:
  void write_once(Purpose purpose, const std::function<void()>& body);
  void write_format();
  void write_nothing();
  void recover_from(const SqliteError& error) noexcept;
  void require_room(Purpose purpose);
  bool allocate_database(std::int64_t bytes);
  void allocate_reserves();
  bool checkpoint();
  bool trim_log_to(std::int64_t bytes);

  // Closing a descriptor drops the process's locks on its file, so these outlive the connection.
  Fd database_file_;
  Fd log_file_;
  Connection database_;
  std::int64_t page_size_ = 0;
  std::int64_t allocated_bytes_ = 0;  // Of the database, which may be more than its size.
  int log_pages_ = 0;
  int next_checkpoint_ = 0;  // In pages of log.
  bool has_written_format_ = false;
  bool is_trimmed_ = false;
  bool is_in_doubt_ = false;
};

}  // namespace poold::store
