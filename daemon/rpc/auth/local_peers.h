#pragma once

#include <sys/types.h>

#include <asio/io_context.hpp>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "common/mutex.h"
#include "common/posix.h"
#include "pool/thread_pool.h"

namespace poold::rpc {

// Who is at the other end of each connection to a Unix socket. gRPC tells only a call's descriptor,
// and not when it closes one, so they are noted here by number before it gets them.
class LocalPeers {
 public:
  struct User {
    uid_t uid = 0;
    std::string name;
  };

  LocalPeers(asio::io_context& io, bool expects_users);

  // These two are for the io_context's thread.
  void add_admin(int connection);
  // Looks the user up and then calls `serve`, unless they have far too many connections.
  void add_user(Fd connection, std::function<void(int connection)> serve);

  // For a connection that is open. Nothing for an admin. Throws a Refusal for a user who is not to
  // be served. Thread-safe.
  std::optional<User> identify(int connection);

 private:
  struct Connection {
    User user;
    ino_t inode = 0;           // Tells whether the number still means this connection.
    bool is_nameless = false;  // The user database does not have the uid.
    bool is_excess = false;    // It is kept only so that its calls can be told of the limit.
  };
  using Selector = std::function<bool(const Connection&)>;

  // False if there is no room for it.
  bool note(int connection, uid_t uid);
  bool note_name(int connection, const std::string& name);
  // Whether fewer than `limit` of the selected connections are open.
  bool has_room(std::size_t limit, const Selector& selects) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool has_room_for(uid_t uid) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  asio::io_context& io_;
  const std::size_t most_in_all_;
  const std::size_t most_for_each_;
  Mutex mutex_;
  // Both also hold closed connections, until their numbers come again.
  std::set<int> admins_ ABSL_GUARDED_BY(mutex_);
  std::map<int, Connection> users_ ABSL_GUARDED_BY(mutex_);
  ThreadPool look_ups_;  // The user database can be slow.
};

}  // namespace poold::rpc
