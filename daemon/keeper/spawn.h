#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "keeper/protocol.pb.h"

namespace poold::keeper {

// A child starts in its own session, with default signals and only the descriptors given.
struct Launch {
  std::vector<std::string> argv;
  std::vector<std::string> env;  // Its PATH is where the program is looked up.
  std::string cwd;               // Empty means the keeper's.
  std::vector<int> descriptors;  // Become 0, 1, 2 and so on.
  const User* user = nullptr;
  int cgroup = -1;  // A descriptor of the cgroup to be born in.
  std::optional<rlimit> descriptor_limit;
  bool dies_with_keeper = true;
};

class SpawnError : public std::runtime_error {
 public:
  SpawnError(Failure failure, const std::string& text)
      : std::runtime_error(text), failure_(failure) {}
  Failure failure() const { return failure_; }

 private:
  Failure failure_;
};

// Returns once the program is running, or throws SpawnError. For a single-threaded caller only.
pid_t spawn(const Launch& launch);

}  // namespace poold::keeper
