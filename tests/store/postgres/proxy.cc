#include "proxy.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <utility>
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
std::string receive(const Fd& from, SSL* tls = nullptr) {
  std::string data(64 << 10, '\0');
  const ssize_t size = tls != nullptr ? SSL_read(tls, data.data(), static_cast<int>(data.size()))
                                      : read(from.get(), data.data(), data.size());
  data.resize(std::max<ssize_t>(size, 0));
  return data;
}

void forward(const Fd& to, std::string_view data) {
  send(to.get(), data.data(), data.size(), MSG_NOSIGNAL);
}

std::shared_ptr<SSL_CTX> self_signed_context() {
  const std::shared_ptr<EVP_PKEY> key(EVP_EC_gen("P-256"), &EVP_PKEY_free);
  const std::shared_ptr<X509> certificate(X509_new(), &X509_free);
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), 0);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 3600);
  X509_set_pubkey(certificate.get(), key.get());
  X509_sign(certificate.get(), key.get(), EVP_sha256());
  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), &SSL_CTX_free);
  SSL_CTX_use_cert_and_key(context.get(), certificate.get(), key.get(), nullptr, 1);
  return context;
}

}  // namespace

Proxy::Proxy(std::filesystem::path server_socket)
    : server_socket_(std::move(server_socket)),
      listener_(unix_socket(folder() / server_socket_.filename(), &bind)) {
  check(listen(listener_.get(), 16), "listen");
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

Proxy::Proxy(std::filesystem::path server_socket, Fd tcp_listener)
    : server_socket_(std::move(server_socket)),
      listener_(std::move(tcp_listener)),
      tls_(self_signed_context()),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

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
    if (sockets[0].revents != 0) accept_client();
  }
}

void Proxy::accept_client() {
  Link& link = links_.emplace_back();
  link.client = Fd(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  link.server = unix_socket(server_socket_, &connect);
  if (!tls_) return;
  receive(link.client);  // Its request for TLS.
  forward(link.client, "S");
  link.tls.reset(SSL_new(tls_.get()), &SSL_free);
  SSL_set_fd(link.tls.get(), link.client.get());
  SSL_accept(link.tls.get());
}

void Proxy::pass_request(Link& link) {
  std::string data = receive(link.client, link.tls.get());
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
  if (!link.is_losing_reply && !link.tls) return forward(link.client, data);
  link.held_reply += data;
  if (!link.held_reply.ends_with(kReadyForQuery)) return;
  const std::string reply = std::exchange(link.held_reply, {});
  if (link.is_losing_reply) {
    link.client = {};
  } else {
    SSL_write(link.tls.get(), reply.data(), static_cast<int>(reply.size()));
  }
}

}  // namespace poold::store::test
