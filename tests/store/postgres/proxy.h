#pragma once

#include <atomic>
#include <list>
#include <thread>

#include "common/posix.h"
#include "scratch_folder.h"

namespace poold::store::test {

// Stands between clients and a cluster, on a Unix socket, and breaks their connections.
class Proxy {
 public:
  enum class Fault {
    kNone,
    // These two strike the next COMMIT, and hang up on the client alone. The server's side stays
    // open, with whatever locks it holds.
    kLoseCommit,
    kLoseReply,
    kFreeze,  // Nothing passes, until another fault is set.
  };

  explicit Proxy(std::filesystem::path server_socket);

  const std::filesystem::path& folder() const { return folder_.path; }
  void set(Fault fault) { fault_ = fault; }

 private:
  struct Link {
    Fd client;
    Fd server;
    bool is_losing_reply = false;
    std::string lost_reply;
  };

  void run(const std::stop_token& stop);
  void pass_request(Link& link);
  void pass_reply(Link& link);

  const std::filesystem::path server_socket_;
  testing::ScratchFolder folder_;
  Fd listener_;
  std::atomic<Fault> fault_ = Fault::kNone;
  std::list<Link> links_;  // For thread_.
  std::jthread thread_;
};

}  // namespace poold::store::test
