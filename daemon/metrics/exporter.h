#pragma once

#include <memory>
#include <string>

#include "task/engine.h"

namespace prometheus {
class Collectable;
class Exposer;
}  // namespace prometheus

namespace poold::metrics {

// Serves /metrics for Prometheus. It reads the engine's own counters when it is scraped, so tasks
// pay nothing for it.
class Exporter {
 public:
  // Throws std::runtime_error.
  Exporter(task::Engine& engine, const std::string& listen);
  ~Exporter();

  // With the real port where the configured one is 0.
  const std::string& address() const { return address_; }

 private:
  std::shared_ptr<prometheus::Collectable> collector_;
  std::unique_ptr<prometheus::Exposer> exposer_;
  std::string address_;
};

}  // namespace poold::metrics
