#include "net/tls_identity.h"

#include <gnutls/gnutls.h>
#include <gnutls/x509.h>

#include <stdexcept>

namespace poold::net {
namespace {

void require_success(int result) {
  if (result >= 0) return;
  throw std::runtime_error(std::string("GnuTLS refuses the certificate: ") +
                           gnutls_strerror(result));
}

gnutls_datum_t datum_of(const std::string& text) {
  return {reinterpret_cast<unsigned char*>(const_cast<char*>(text.data())),
          static_cast<unsigned>(text.size())};
}

}  // namespace

TlsIdentity::TlsIdentity(KeyPair pair)
    : pair_(std::move(pair)),
      credentials_(nullptr, &gnutls_certificate_free_credentials),
      leaf_(nullptr, &gnutls_x509_crt_deinit) {
  const gnutls_datum_t chain = datum_of(pair_.chain);
  const gnutls_datum_t key = datum_of(pair_.key);
  gnutls_certificate_credentials_t credentials = nullptr;
  require_success(gnutls_certificate_allocate_credentials(&credentials));
  credentials_.reset(credentials);
  require_success(
      gnutls_certificate_set_x509_key_mem(credentials, &chain, &key, GNUTLS_X509_FMT_PEM));
  gnutls_x509_crt_t leaf = nullptr;
  require_success(gnutls_x509_crt_init(&leaf));
  leaf_.reset(leaf);
  require_success(gnutls_x509_crt_import(leaf, &chain, GNUTLS_X509_FMT_PEM));
}

bool TlsIdentity::has_name(const std::string& host) const {
  return gnutls_x509_crt_check_hostname(leaf_.get(), host.c_str()) != 0;
}

void TlsIdentity::present_in(void* session) const {
  gnutls_credentials_set(static_cast<gnutls_session_t>(session), GNUTLS_CRD_CERTIFICATE,
                         credentials_.get());
}

}  // namespace poold::net
