#include "model/assignment.h"

#include "api/values.h"

namespace poold::model {
namespace {

// Null unless it is a call of one of the settings' handlers.
const config::HandlerSettings* settings_of_handler(const config::Settings& settings,
                                                   const Spec::Shared& spec) {
  if (!spec.handler) return nullptr;
  const auto found = settings.handlers.find(*spec.handler);
  return found != settings.handlers.end() ? &found->second : nullptr;
}

}  // namespace

Duration PoolProfile::timeout_for(const Spec::Shared& spec) const {
  if (spec.options.timeout) return *spec.options.timeout;
  const auto* handler = settings_of_handler(*settings, spec);
  return handler != nullptr && handler->timeout ? *handler->timeout : to_duration(config.timeout());
}

std::uint32_t PoolProfile::retries_for(const Spec& spec) const {
  if (const auto& own = spec.options().retries) return *own;
  const auto* handler = settings_of_handler(*settings, *spec.shared());
  return handler != nullptr && handler->retries ? *handler->retries : config.retries();
}

std::uint64_t PoolProfile::output_limit_for(const Spec& spec) const {
  return spec.options().output_limit.value_or(
      config.has_output_limit() ? config.output_limit() : settings->limits.max_output_bytes);
}

std::string runner_of(const Spec::Shared& spec) {
  return spec.names_program() ? "~" + spec.owner.name : *spec.handler;
}

}  // namespace poold::model
