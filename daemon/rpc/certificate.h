#pragma once

#include "config/settings.h"

namespace poold::rpc {

// Throws std::invalid_argument unless the configured files, if any, are a certificate and its key.
// gRPC would accept them and fail every handshake.
void check_certificate(const config::Tls& tls);

// The configured files, else a self-signed pair in the state folder. That pair is made if it is
// missing, has expired, or lacks one of tls.names.
config::Tls provide_certificate(const config::Settings& settings);

}  // namespace poold::rpc
