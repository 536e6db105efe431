#pragma once

#include <grpcpp/security/server_credentials.h>

#include <memory>

#include "rpc/auth/certificate_watcher.h"

namespace poold::rpc {

// Credentials that ask the watcher for a new pair before each handshake. gRPC's own file watcher
// validates nothing, and aborts on an empty file. The watcher must outlive the server.
std::shared_ptr<grpc::ServerCredentials> renewable_credentials(CertificateWatcher& watcher);

}  // namespace poold::rpc
