#pragma once

#include "common/posix.h"
#include "store/rows.h"
#include "store/sqlite.h"

namespace poold::store {

// Reads all that a state folder's database holds, as the changes that would make it again. It works
// on a copy in the folder for temporary files, so nothing is written to the state folder, whatever
// its format. No daemon can start on that while this lasts. For one thread. Throws
// std::runtime_error.
class SqliteExport {
 public:
  explicit SqliteExport(const std::filesystem::path& state_dir);

  // The records of every kind, and the next id.
  Changes all_but_tasks();
  // A few megabytes of tasks, by rising id. Empty at the end.
  Changes next_tasks();

 private:
  std::vector<Fd> locks_;
  std::optional<Connection> database_;
  TaskId last_id_ = 0;
};

}  // namespace poold::store
