#include "proxy.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <vector>

namespace poold::store::test {
namespace {

constexpr int kPollMilliseconds = 5;
// The server's last message in a reply, outside a transaction.
constexpr std::string_view kReadyForQuery("Z\0\0\0\5I", 6);

// `join` is bind or connect.
Fd unix_socket(const std::filesystem::path& path, decltype(&connect) join) {
  Fd fd(check(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
  sockaddr_un address = {.sun_family = AF_UNIX};
  path.string().copy(address.sun_path, sizeof address.sun_path - 1);
  check(join(fd.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), path.string());
  return fd;
}

// Empty at the end.
std::string receive(const Fd& from) {
  std::string data(64 << 10, '\0');
  data.resize(std::max<ssize_t>(read(from.get(), data.data(), data.size()), 0));
  return data;
}

void forward(const Fd& to, std::string_view data) {
  send(to.get(), data.data(), data.size(), MSG_NOSIGNAL);
}

}  // namespace

Proxy::Proxy(std::filesystem::path server_socket)
    : server_socket_(std::move(server_socket)),
      listener_(unix_socket(folder() / server_socket_.filename(), &bind)) {
  check(listen(listener_.get(), 16), "listen");
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void Proxy::run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    std::vector<pollfd> sockets = {{listener_.get(), POLLIN}};
    for (const Link& link : links_) {
      sockets.push_back({link.client.get(), POLLIN});
      sockets.push_back({link.server.get(), POLLIN});
    }
    poll(sockets.data(), sockets.size(), kPollMilliseconds);
    if (fault_ == Fault::kFreeze) {
      poll(nullptr, 0, kPollMilliseconds);
      continue;
    }
    auto polled = sockets.begin();
    for (Link& link : links_) {
      if ((++polled)->revents != 0) pass_request(link);
      if ((++polled)->revents != 0) pass_reply(link);
    }
    if (sockets[0].revents != 0) {
      links_.push_back({Fd(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)),
                        unix_socket(server_socket_, &connect)});
    }
  }
}

void Proxy::pass_request(Link& link) {
  std::string data = receive(link.client);
  if (data.empty()) link = {};
  const std::size_t commit = data.find("COMMIT");
  const Fault fault = commit == std::string::npos ? Fault::kNone : fault_.exchange(Fault::kNone);
  if (fault == Fault::kLoseReply) link.is_losing_reply = true;
  if (fault == Fault::kLoseCommit) data.resize(commit);
  forward(link.server, data);
  if (fault == Fault::kLoseCommit) link.client = {};
}

void Proxy::pass_reply(Link& link) {
  const std::string data = receive(link.server);
  if (data.empty()) link = {};
  if (!link.is_losing_reply) return forward(link.client, data);
  link.lost_reply += data;
  if (link.lost_reply.ends_with(kReadyForQuery)) link.client = {};
}

}  // namespace poold::store::test
