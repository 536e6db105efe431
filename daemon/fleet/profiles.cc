#include "fleet/profiles.h"

namespace poold::fleet {

Profiles::Profiles(config::Settings own)
    : settings_(std::make_shared<config::Settings>(std::move(own))) {}

void Profiles::reload(config::Settings own) {
  own.kill_grace = settings_->kill_grace;
  own.limits = settings_->limits;
  settings_ = std::make_shared<config::Settings>(std::move(own));
}

// Warm workers last as long as their settings are the same object, so a new stream keeps them.
const model::ProfilePtr& Profiles::configure(const wire::Configure& order) {
  if (settings_->kill_grace != Duration(order.kill_grace()) ||
      settings_->limits.max_payload_bytes != order.max_payload_bytes() ||
      settings_->limits.max_output_bytes != order.max_output_bytes()) {
    const auto next = std::make_shared<config::Settings>(*settings_);
    next->kill_grace = Duration(order.kill_grace());
    next->limits.max_payload_bytes = order.max_payload_bytes();
    next->limits.max_output_bytes = order.max_output_bytes();
    settings_ = next;
  }
  return pools_[order.pool()] = std::make_shared<model::PoolProfile>(model::PoolProfile{
             order.pool(), order.config(), order.user(), order.handlers_only(), settings_});
}

model::ProfilePtr Profiles::find(const std::string& pool) const {
  const auto found = pools_.find(pool);
  return found != pools_.end() ? found->second : nullptr;
}

}  // namespace poold::fleet
