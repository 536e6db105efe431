#include "rpc/serving.h"

namespace poold::rpc {

std::unique_ptr<CertificateWatcher> certificate_watcher_for(const config::Settings& settings,
                                                            const Listeners& listeners,
                                                            const HttpTransport& http) {
  if (!listeners.has_tcp() && !http.has_tls()) return nullptr;
  return std::make_unique<CertificateWatcher>(settings);
}

void require_support_for_users(const config::Settings& settings) {
  if (!settings.users.socket.empty() && !Transport::can_tell_connections_apart())
    throw std::runtime_error("users.socket needs a poold that was built with gRPC 1.51");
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
