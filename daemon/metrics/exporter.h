#pragma once

#include <string>

#include "net/http_server.h"
#include "service/service.h"

namespace poold::metrics {

// Serves /metrics for Prometheus. It reads the engine's own counters when it is scraped, so tasks
// pay nothing for it.
class Exporter {
 public:
  // Throws std::runtime_error.
  Exporter(service::Service& service, const std::string& listen);

  // With the real port where the configured one is 0.
  const std::string& address() const { return server_.address(); }

 private:
  net::HttpServer server_;
};

}  // namespace poold::metrics
