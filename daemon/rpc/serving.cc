#include "rpc/serving.h"

#include <algorithm>

#include "common/locations.h"
#include "rpc/auth/certificate.h"

namespace poold::rpc {

std::unique_ptr<CertificateWatcher> certificate_watcher_for(const config::Settings& settings,
                                                            const Listeners& listeners,
                                                            const HttpTransport& http) {
  if (!listeners.has_tcp() && !http.has_tls()) return nullptr;
  return std::make_unique<CertificateWatcher>(settings);
}

void check_can_serve(const config::Settings& settings) {
  if (!settings.users.socket.empty() && !Transport::can_tell_connections_apart())
    throw std::runtime_error("users.socket needs a poold that was built with gRPC 1.51");
  check_new_addresses({}, settings);
  const bool has_tcp = std::ranges::any_of(
      settings.listen, [](const std::string& address) { return !socket_path_of(address); });
  const bool has_https =
      !settings.http_listen.empty() && !net::listen_on_tcp(settings.http_listen).is_loopback;
  if (has_tcp || has_https) provide_certificate(settings);
}

void accept_connections(Listeners& listeners, LocalPeers& peers, Transport& transport) {
  listeners.start([&peers, &transport](int listener, int connection, SocketKind kind) {
    const auto serve = [&transport, listener, kind](int known) {
      transport.serve(listener, known, /*over_tls=*/kind == SocketKind::kTcp);
    };
    if (kind == SocketKind::kUsers) return peers.add_user(Fd(connection), serve);
    if (kind == SocketKind::kAdmin) peers.add_admin(connection);
    serve(connection);
  });
}

}  // namespace poold::rpc
