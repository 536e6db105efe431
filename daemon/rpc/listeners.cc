#include "rpc/listeners.h"

#include <fcntl.h>
#include <grp.h>
#include <netinet/tcp.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <asio/local/stream_protocol.hpp>
#include <asio/posix/stream_descriptor.hpp>

#include "common/locations.h"
#include "common/posix.h"
#include "net/tcp_listener.h"

namespace poold::rpc {
namespace {

namespace fs = std::filesystem;

constexpr auto kPauseWithoutDescriptors = std::chrono::milliseconds(100);
// Polled, because the folder above may be unmounted and come back much later.
constexpr auto kPathCheckInterval = std::chrono::seconds(1);
// So that a flood on one socket does not keep the thread from the others, or from signals.
constexpr int kMostAcceptedInOneTurn = 64;

void open_to(const std::string& group_name, const fs::path& path, mode_t mode) {
  const group* found = getgrnam(group_name.c_str());
  const std::string what = "cannot give " + path.string() + " to the group " + group_name;
  check(found == nullptr ? -1 : chown(path.c_str(), -1, found->gr_gid), what);
  check(chmod(path.c_str(), mode), what);
}

void remove_stale_socket(asio::io_context& io, const fs::path& path) {
  if (!fs::exists(fs::symlink_status(path))) return;
  if (!fs::is_socket(path)) throw std::runtime_error("it exists and is not a socket");
  asio::error_code refused;
  asio::local::stream_protocol::socket(io).connect(path.string(), refused);
  if (!refused) throw std::runtime_error("another program is listening there");
  fs::remove(path);
}

int bind_socket(asio::io_context& io, const fs::path& path, SocketKind kind,
                const std::string& group) {
  remove_stale_socket(io, path);
  asio::local::stream_protocol::acceptor acceptor(io, path.string());
  if (kind == SocketKind::kUsers) {
    fs::permissions(path, fs::perms(0666));
  } else {
    group.empty() ? fs::permissions(path, fs::perms(0600)) : open_to(group, path, 0660);
  }
  acceptor.native_non_blocking(true);
  fcntl(acceptor.native_handle(), F_SETFD, FD_CLOEXEC);
  return acceptor.release();
}

void make_public_folders(const fs::path& folder) {
  if (fs::exists(folder)) return;
  make_public_folders(folder.parent_path());
  make_private_folders(folder);
  fs::permissions(folder, fs::perms(0755));
}

// Folders that exist are the admin's, and may be private for a reason, so they are never changed.
void check_users_folder(const fs::path& folder) {
  const auto status_of = [](const fs::path& path) {
    struct stat status {};
    check(stat(path.c_str(), &status), "cannot look at " + path.string());
    return status;
  };
  const struct stat own = status_of(folder);
  if (own.st_uid != 0 || (own.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    throw std::runtime_error("users.socket needs a folder that only root can change, unlike " +
                             folder.string());
  }
  for (fs::path step = fs::canonical(folder); step.has_relative_path(); step = step.parent_path()) {
    const struct stat status = status_of(step);
    const bool is_open_to_group = status.st_gid != 0 && (status.st_mode & S_IXGRP) != 0;
    if ((status.st_mode & S_IXOTH) != 0 || is_open_to_group) continue;
    throw std::runtime_error("users cannot reach users.socket, as they may not enter " +
                             step.string() + "; choose another folder, or chmod o+x that one");
  }
}

void make_folder_of(const fs::path& socket, SocketKind kind, const std::string& group) {
  if (kind == SocketKind::kUsers) {
    make_public_folders(socket.parent_path());
    return check_users_folder(socket.parent_path());
  }
  if (fs::exists(socket.parent_path())) return;
  make_private_folders(socket.parent_path());
  if (!group.empty()) open_to(group, socket.parent_path(), 0750);
}

// The users' comes first, since a folder that it shares with an admin's must be made public.
std::vector<std::pair<fs::path, SocketKind>> unix_sockets_of(const config::Settings& settings) {
  std::vector<std::pair<fs::path, SocketKind>> sockets;
  if (!settings.users.socket.empty())
    sockets.emplace_back(settings.users.socket, SocketKind::kUsers);
  for (const std::string& address : settings.listen) {
    const auto path = socket_path_of(address);
    if (!path) continue;
    if (*path == settings.users.socket)
      throw std::runtime_error("users.socket cannot be the admin socket, " + path->string());
    sockets.emplace_back(*path, SocketKind::kAdmin);
  }
  return sockets;
}

// Clients may read a lock file, so any user could keep the daemon from starting with a read lock.
// A keeper takes only write locks.
void remove_if_read_locked(const fs::path& lock_file) {
  const Fd file(open(lock_file.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct flock lock {};
  lock.l_type = F_WRLCK;
  if (file && fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type == F_RDLCK)
    fs::remove(lock_file);
}

fs::path state_lock_of(const config::Settings& settings) {
  return settings.state_dir / "poold.lock";
}

}  // namespace

struct Listeners::Socket {
  Socket(asio::io_context& io, int fd, SocketKind its_kind, fs::path file)
      : descriptor(io, fd), pause(io), kind(its_kind), path(std::move(file)) {}

  asio::posix::stream_descriptor descriptor;
  asio::steady_timer pause;
  SocketKind kind;
  fs::path path;  // Empty for TCP.
  bool is_failing = false;
  bool is_lost = false;  // The path has gone, and could not be made again.
};

Listeners::Listeners(asio::io_context& io, const config::Settings& settings)
    : io_(io),
      group_(settings.socket_group),
      state_lock_(state_lock_of(settings)),
      path_timer_(io) {
  const auto listen_on = [this](const std::string& address, SocketKind kind_of_path) {
    try {
      const auto path = socket_path_of(address);
      path ? listen_on_path(*path, kind_of_path) : listen_on_port(address);
    } catch (const std::runtime_error& error) {
      throw std::runtime_error("cannot listen on " + address + ": " + error.what());
    }
  };
  for (const std::string& address : settings.listen) listen_on(address, SocketKind::kAdmin);
  if (!settings.users.socket.empty())
    listen_on("unix:" + settings.users.socket.string(), SocketKind::kUsers);
}

Listeners::~Listeners() = default;

void Listeners::listen_on_path(const fs::path& path, SocketKind kind) {
  // They are restored in the order of unix_sockets_of().
  sockets_.insert(kind == SocketKind::kUsers ? sockets_.begin() : sockets_.end(),
                  std::make_unique<Socket>(io_, bind_socket(io_, path, kind, group_), kind, path));
  addresses_.push_back("unix:" + path.string());
}

void Listeners::listen_on_port(const std::string& address) {
  net::TcpListener listener = net::listen_on_tcp(address);
  addresses_.push_back(listener.address);
  sockets_.push_back(
      std::make_unique<Socket>(io_, listener.socket.release(), SocketKind::kTcp, ""));
}

bool Listeners::has_tcp() const {
  return std::any_of(sockets_.begin(), sockets_.end(),
                     [](const auto& socket) { return socket->path.empty(); });
}

void Listeners::start(OnConnection on_connection) {
  on_connection_ = std::move(on_connection);
  for (const auto& socket : sockets_) accept_next(*socket);
  watch_paths();
}

void Listeners::watch_paths() {
  for (const auto& socket : sockets_) {
    if (socket->path.empty() || !socket->descriptor.is_open()) continue;
    try {
      restore(*socket);
      socket->is_lost = false;
    } catch (const std::runtime_error& error) {
      if (!std::exchange(socket->is_lost, true))
        spdlog::warn("cannot make {} again yet: {}", socket->path.string(), error.what());
    }
  }
  path_timer_.expires_after(kPathCheckInterval);
  path_timer_.async_wait([this](const asio::error_code& cancelled) {
    if (!cancelled) watch_paths();
  });
}

void Listeners::restore(Socket& socket) {
  // The keeper's lock went with the file. A link to its other lock tells clients and rivals the
  // same, and holds while the server restarts.
  const fs::path lock = lock_file_of(socket.path);
  if (!fs::exists(fs::symlink_status(lock)) && fs::exists(state_lock_)) {
    make_folder_of(socket.path, socket.kind, group_);
    fs::create_symlink(state_lock_, lock);
  }
  if (fs::exists(fs::symlink_status(socket.path))) return;
  const int listener = bind_socket(io_, socket.path, socket.kind, group_);
  socket.pause.cancel();
  socket.descriptor.close();
  socket.descriptor.assign(listener);
  spdlog::info("made the socket {} again, as it had been removed", socket.path.string());
  accept_next(socket);
}

void Listeners::accept_next(Socket& socket) {
  const auto again = [this, &socket](const asio::error_code& closed) {
    if (!closed && socket.descriptor.is_open()) accept_next(socket);
  };
  const int listener = socket.descriptor.native_handle();
  for (int accepted = 0, connection = 0;
       (connection = accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;) {
    const int on = 1;
    if (socket.path.empty()) setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    socket.is_failing = false;
    on_connection_(listener, connection, socket.kind);
    if (++accepted < kMostAcceptedInOneTurn) continue;
    socket.pause.expires_after(Duration::zero());
    return socket.pause.async_wait(again);
  }
  const int error = errno;
  if (error == EAGAIN)
    return socket.descriptor.async_wait(asio::posix::descriptor_base::wait_read, again);
  // The connection stays in the backlog, and is served when there is a descriptor for it.
  if (!std::exchange(socket.is_failing, true))
    spdlog::warn("cannot accept a connection: {}", std::strerror(error));
  socket.pause.expires_after(kPauseWithoutDescriptors);
  socket.pause.async_wait(again);
}

void Listeners::close(bool remove_sockets) {
  for (const auto& socket : sockets_) {
    socket->descriptor.close();
    if (remove_sockets && !socket->path.empty()) unlink(socket->path.c_str());
  }
}

void check_new_addresses(const config::Settings& present, const config::Settings& wanted) {
  const auto addresses_of = [](const config::Settings& settings) {
    std::vector<std::string> addresses = settings.listen;
    if (!settings.metrics_listen.empty()) addresses.push_back(settings.metrics_listen);
    if (!settings.http_listen.empty()) addresses.push_back(settings.http_listen);
    return addresses;
  };
  const auto place_of = [](const std::string& address) {
    return socket_path_of(address) ? address : address.substr(address.rfind(':'));
  };
  config::Settings trial = wanted;
  trial.listen = addresses_of(wanted);
  std::vector<std::string> all_held = addresses_of(present);
  if (!present.users.socket.empty()) all_held.push_back("unix:" + present.users.socket.string());
  for (const auto& [path, kind] : unix_sockets_of(wanted)) {
    if (kind == SocketKind::kUsers) make_folder_of(path, kind, {});
  }
  for (const std::string& held : all_held) {
    if (socket_path_of(held) == trial.users.socket) trial.users.socket.clear();
    std::erase_if(trial.listen,
                  [&](const std::string& address) { return place_of(address) == place_of(held); });
  }
  prepare_socket_folders(trial);
  asio::io_context io;
  Listeners(io, trial).close(/*remove_sockets=*/true);
}

std::vector<fs::path> prepare_socket_folders(const config::Settings& settings) {
  std::vector<fs::path> locks;
  for (const auto& [path, kind] : unix_sockets_of(settings)) {
    make_folder_of(path, kind, settings.socket_group);
    const fs::path lock = lock_file_of(path);
    if (fs::is_symlink(lock) && is_file_locked(lock)) {  // See Listeners::restore().
      if (fs::read_symlink(lock) == state_lock_of(settings)) continue;
      throw std::runtime_error("another poold is running: it holds " + lock.string());
    }
    if (fs::is_symlink(lock)) fs::remove(lock);
    remove_if_read_locked(lock);
    locks.push_back(lock);
  }
  return locks;
}

}  // namespace poold::rpc
