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

// Tries the addresses, and makes the certificate if one is needed. Throws std::runtime_error if
// either kind of server would fail to start with these settings.
void check_can_serve(const config::Settings& settings);

// From now on gives each new connection to gRPC, after noting who is at a local one's other end.
void accept_connections(Listeners& listeners, LocalPeers& peers, Transport& transport);

}  // namespace poold::rpc
