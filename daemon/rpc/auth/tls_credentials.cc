#include "rpc/auth/tls_credentials.h"

#include <grpc/grpc.h>
#include <grpc/grpc_security.h>

namespace poold::rpc {
namespace {

grpc_ssl_certificate_config_reload_status fetch_pair(void* watcher,
                                                     grpc_ssl_server_certificate_config** config) {
  const std::optional<KeyPair> pair = static_cast<CertificateWatcher*>(watcher)->take_new_pair();
  if (!pair) return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
  const grpc_ssl_pem_key_cert_pair view{pair->key.c_str(), pair->chain.c_str()};
  // gRPC aborts without roots here, though it uses them only if it asks clients for certificates.
  *config = grpc_ssl_server_certificate_config_create(pair->chain.c_str(), &view, 1);
  return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
}

// Only gRPC's C API has such a callback.
class RenewableCredentials final : public grpc::ServerCredentials {
 public:
  explicit RenewableCredentials(CertificateWatcher& watcher)
      : credentials_(grpc_ssl_server_credentials_create_with_options(
            grpc_ssl_server_credentials_create_options_using_config_fetcher(
                GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE, &fetch_pair, &watcher))) {}
  ~RenewableCredentials() override { grpc_server_credentials_release(credentials_); }

  void SetAuthMetadataProcessor(const std::shared_ptr<grpc::AuthMetadataProcessor>&) override {
    throw std::logic_error("calls are authenticated by the server's dispatch");
  }

 private:
  int AddPortToServer(const std::string& address, grpc_server* server) override {
    return grpc_server_add_http2_port(server, address.c_str(), credentials_);
  }

  grpc_server_credentials* const credentials_;
};

}  // namespace

std::shared_ptr<grpc::ServerCredentials> renewable_credentials(CertificateWatcher& watcher) {
  return std::make_shared<RenewableCredentials>(watcher);
}

}  // namespace poold::rpc
