#include "pool/pool_config.h"

#include <stdexcept>
#include <string>

namespace poold {

void PoolConfig::validate() const {
  if (max == 0 || max > kMaxWorkers) {
    throw std::invalid_argument("max must be from 1 to " + std::to_string(kMaxWorkers));
  }
  if (core > max) {
    throw std::invalid_argument("core (" + std::to_string(core) + ") must not exceed max (" +
                                std::to_string(max) + ")");
  }
  if (keep_alive.count() < 0) throw std::invalid_argument("keep_alive must not be negative");
  if (allow_core_timeout && keep_alive.count() == 0) {
    throw std::invalid_argument("allow_core_timeout needs a keep_alive above zero");
  }
  if (policy == Policy::kDiscardOldest && queue == 0) {
    throw std::invalid_argument("policy discard_oldest needs a queue to discard from, not queue 0");
  }
}

}  // namespace poold
