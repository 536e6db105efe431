#pragma once

#include <memory>
#include <string>

struct gnutls_certificate_credentials_st;
struct gnutls_x509_crt_int;

namespace poold::net {

// In PEM.
struct KeyPair {
  std::string chain;
  std::string key;

  bool operator==(const KeyPair&) const = default;
};

// A certificate and its key, as the HTTP library's GnuTLS needs them.
class TlsIdentity {
 public:
  // Throws std::runtime_error.
  explicit TlsIdentity(KeyPair pair);

  const KeyPair& pair() const { return pair_; }
  bool has_name(const std::string& host) const;
  // For a gnutls_session_t before its handshake. This must outlive the session.
  void present_in(void* session) const;

 private:
  template <class Object>
  using Owned = std::unique_ptr<Object, void (*)(Object*)>;

  const KeyPair pair_;
  Owned<gnutls_certificate_credentials_st> credentials_;
  Owned<gnutls_x509_crt_int> leaf_;
};

}  // namespace poold::net
