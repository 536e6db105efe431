#pragma once

#include <openssl/ssl.h>

#include <atomic>
#include <list>
#include <thread>

#include "common/posix.h"
#include "scratch_folder.h"

namespace poold::store::test {

// Stands between clients and a cluster, and breaks their connections.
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

  // On a Unix socket in folder().
  explicit Proxy(std::filesystem::path server_socket);
  // This one speaks TLS, and sends each reply at once, so in records of the largest size.
  Proxy(std::filesystem::path server_socket, Fd tcp_listener);

  const std::filesystem::path& folder() const { return folder_.path; }
  void set(Fault fault) { fault_ = fault; }

 private:
  struct Link {
    Fd client;
    Fd server;
    bool is_losing_reply = false;
    std::string held_reply;
    std::shared_ptr<SSL> tls;
  };

  void run(const std::stop_token& stop);
  void accept_client();
  void pass_request(Link& link);
  void pass_reply(Link& link);

  const std::filesystem::path server_socket_;
  testing::ScratchFolder folder_;
  Fd listener_;
  std::shared_ptr<SSL_CTX> tls_;
  std::atomic<Fault> fault_ = Fault::kNone;
  std::list<Link> links_;  // For thread_.
  std::jthread thread_;
};

}  // namespace poold::store::test
