#pragma once

#include <map>
#include <string>

#include "common/posix.h"
#include "keeper/background.h"

namespace poold::keeper {

// The files whose locks keep a second daemon from this one's state folder and sockets. They also
// carry a notice for poolctl, which reads it when nothing answers. For the keeper's thread.
class LockFiles {
 public:
  // Does nothing if it holds that lock already. Throws std::runtime_error.
  void lock(const std::string& path);
  // An empty notice clears the earlier one.
  void post_notice(const std::string& notice, Background& writing);

 private:
  std::map<std::string, Fd> files_;
  std::string notice_;
};

}  // namespace poold::keeper
