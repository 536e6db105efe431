#include "poolctl/session.h"

#include <sys/stat.h>

#include "common/locations.h"
#include "common/posix.h"

namespace poold::ctl {

void Session::declare(Syntax& syntax) {
  destination_.declare(syntax);
  syntax.flag("--json", "Print JSON", json);
}

const client::Options& Session::options() {
  return options_ ? *options_ : options_.emplace(destination_.resolve());
}

client::Client& Session::daemon() { return client_ ? *client_ : client_.emplace(options()); }

bool Session::daemon_is_own() {
  const auto socket = socket_path_of(address());
  if (!socket) return false;
  // The lock file has the same owner, and is there while the socket is being replaced.
  struct stat status {};
  if ((stat(socket->c_str(), &status) == 0 || stat(lock_file_of(*socket).c_str(), &status) == 0) &&
      status.st_uid == geteuid()) {
    return true;
  }
  if (options().use_token_on_socket) return false;
  // Only the users' socket is open to all. If a restart is replacing it, a call waits for that.
  if (access(socket->c_str(), W_OK) != 0) daemon().call(v1::GetHealthRequest());
  return stat(socket->c_str(), &status) == 0 && (status.st_mode & S_IWOTH) != 0;
}

}  // namespace poold::ctl
