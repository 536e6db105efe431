#pragma once

#include <filesystem>
#include <map>
#include <set>

#include "common/mutex.h"
#include "common/posix.h"
#include "model/assignment.h"

namespace poold::node {

// The latest calls of each pool that began ahead of the store. It is never synced: it is there to
// outlast the server, as the keeper does for commands. Thread-safe.
class BegunLog {
 public:
  explicit BegunLog(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // Does nothing unless the call is ahead of the store. If that cannot be recorded, the call must
  // not run, and this returns its outcome.
  std::optional<model::Outcome> add(const model::Assignment& call);
  // As it was before this server's first add().
  bool contains(const std::string& pool, model::AttemptId id);

 private:
  struct Ring {
    Fd file;
    std::size_t next = 0;
    std::optional<std::set<model::AttemptId>> found;
  };

  const std::filesystem::path folder_;
  Mutex mutex_;
  std::map<std::string, Ring> rings_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace poold::node
