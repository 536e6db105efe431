#pragma once

#include <optional>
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
  // For a server that stands by, and has only that to report.
  explicit Exporter(const std::string& listen);

  // With the real port where the configured one is 0.
  const std::string& address() const { return address_; }

 private:
  Exporter(service::Service* service, const std::string& listen);

  std::string address_;
  std::optional<net::HttpServer> server_;
};

}  // namespace poold::metrics
