#pragma once

#include <string>

#include "config/settings.h"
#include "net/tls_identity.h"

namespace poold::rpc {

using net::KeyPair;

// These two throw std::invalid_argument, naming the setting and the file.
KeyPair read_key_pair(const config::Tls& files);
// Whether OpenSSL would serve it. gRPC would accept a bad pair and fail every handshake.
void check_key_pair(const KeyPair& pair, const config::Tls& files);

// Throws std::invalid_argument unless the configured files, if any, and tls.names can be used.
void check_certificate(const config::Tls& tls);

// The configured files, else a self-signed pair in the state folder. That pair is made if it is
// missing, has expired, or lacks one of tls.names. With a shared store, it is the pair that
// issue_certificate() has made.
config::Tls provide_certificate(const config::Settings& settings);

// For servers that share a store, and are all to be trusted by one certificate: the authority's.
// It never expires, as that would stop every node and client of the fleet on one day.
KeyPair make_authority();
// Has it sign one for this machine's names, and leaves its own where clients are told to look.
// The pair of an imported daemon, if any, is trusted too, and served while it has the right names.
void issue_certificate(const config::Settings& settings, const KeyPair& authority,
                       const KeyPair& imported);
// That place.
std::filesystem::path certificate_for_clients(const config::Settings& settings);

// The file, which only its owner can read, appears whole or not at all. Throws std::system_error.
void replace_file(const std::filesystem::path& file, std::string_view content);

}  // namespace poold::rpc
