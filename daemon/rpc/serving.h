#pragma once

#include "rpc/auth/local_peers.h"
#include "rpc/http/http_transport.h"
#include "rpc/listeners.h"
#include "rpc/transport.h"

// How both a Server and a StandbyServer set their transports up. For the main thread.
namespace poold::rpc {

// Null if no port has TLS.
std::unique_ptr<CertificateWatcher> certificate_watcher_for(const config::Settings& settings,
                                                            const Listeners& listeners,
                                                            const HttpTransport& http);

// Throws std::runtime_error if there is a socket for users, and gRPC cannot tell them apart.
void require_support_for_users(const config::Settings& settings);

// From now on gives each new connection to gRPC, after noting who is at a local one's other end.
void accept_connections(Listeners& listeners, LocalPeers& peers, Transport& transport);

}  // namespace poold::rpc
