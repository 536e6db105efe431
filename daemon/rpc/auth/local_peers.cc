#include "rpc/auth/local_peers.h"

#include <pwd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <asio/post.hpp>

#include "common/text.h"
#include "model/refusal.h"

namespace poold::rpc {
namespace {

constexpr std::size_t kMostConnectionsOfUser = 512;
// So many connections are served only to say why they are refused. Further ones are closed.
constexpr std::size_t kMostRefusedConnections = 16;

std::size_t descriptor_limit() {
  rlimit limit{};
  check(getrlimit(RLIMIT_NOFILE, &limit), "cannot read the limit on descriptors");
  return limit.rlim_cur;
}

// Zero if it is closed.
ino_t socket_inode(int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

// Empty if there is none that the API could carry.
std::string user_name_of(uid_t uid) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> storage{};
  getpwuid_r(uid, &entry, storage.data(), storage.size(), &found);
  return found != nullptr && is_utf8(entry.pw_name) ? entry.pw_name : "";
}

}  // namespace

// Half of the descriptors stay for admins, tokens and the daemon's own files.
LocalPeers::LocalPeers(asio::io_context& io, bool expects_users)
    : io_(io),
      most_in_all_(descriptor_limit() / 2),
      most_for_each_(std::min(kMostConnectionsOfUser, most_in_all_ / 4)),
      look_ups_({.core = 1, .max = 8, .growth = Growth::kThreadsFirst},
                {.name = "accounts", .spin = {}}) {
  if (expects_users) look_ups_.prestart();
}

void LocalPeers::add_admin(int connection) {
  const MutexLock lock(mutex_);
  users_.erase(connection);
  admins_.insert(connection);
}

void LocalPeers::add_user(Fd connection, std::function<void(int)> serve) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return;
  if (!note(connection.get(), peer.uid)) return;
  look_ups_.execute([this, peer, number = connection.release(), serve = std::move(serve)] {
    asio::post(io_, [this, number, serve, name = user_name_of(peer.uid)] {
      Fd named(number);
      if (note_name(number, name)) serve(named.release());
    });
  });
}

bool LocalPeers::note(int connection, uid_t uid) {
  const MutexLock lock(mutex_);
  admins_.erase(connection);
  users_.erase(connection);
  const bool is_excess = !has_room_for(uid);
  const auto is_own_excess = [uid](const Connection& other) {
    return other.user.uid == uid && other.is_excess;
  };
  if (is_excess && !has_room(kMostRefusedConnections, is_own_excess)) return false;
  if (!has_room(most_in_all_, [](const Connection&) { return true; })) return false;
  users_[connection] = {.user = {uid}, .inode = socket_inode(connection), .is_excess = is_excess};
  return true;
}

// One user can have thousands of nameless uids in user namespaces, so all those share one limit.
bool LocalPeers::note_name(int connection, const std::string& name) {
  const MutexLock lock(mutex_);
  const auto is_nameless = [](const Connection& other) { return other.is_nameless; };
  if (name.empty() && !has_room(kMostRefusedConnections, is_nameless)) return false;
  Connection& noted = users_.at(connection);
  noted.user.name = name;
  noted.is_nameless = name.empty();
  return true;
}

bool LocalPeers::has_room(std::size_t limit, const Selector& selects) {
  const auto is_selected = [&](const auto& entry) { return selects(entry.second); };
  const auto noted = static_cast<std::size_t>(std::ranges::count_if(users_, is_selected));
  if (noted < limit) return true;
  const std::size_t closed = std::erase_if(users_, [&](const auto& entry) {
    return is_selected(entry) && socket_inode(entry.first) != entry.second.inode;
  });
  return noted - closed < limit;
}

bool LocalPeers::has_room_for(uid_t uid) {
  return has_room(most_for_each_, [uid](const Connection& other) {
    return other.user.uid == uid && !other.is_excess;
  });
}

std::optional<LocalPeers::User> LocalPeers::identify(int connection) {
  const MutexLock lock(mutex_);
  if (admins_.contains(connection)) return std::nullopt;
  Connection& noted = users_.at(connection);
  if (noted.is_nameless) {
    model::refuse(v1::ERROR_REASON_NOT_PERMITTED, "the user database has no user with uid {}",
                  noted.user.uid);
  }
  if (noted.is_excess && !has_room_for(noted.user.uid)) {
    model::refuse(v1::ERROR_REASON_AT_LIMIT,
                  "the user {} has {} connections open, which is the most for one user",
                  noted.user.name, most_for_each_);
  }
  noted.is_excess = false;
  return noted.user;
}

}  // namespace poold::rpc
