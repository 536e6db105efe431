#include "model/assignment.h"

#include "api/values.h"

namespace poold::model {

Duration PoolProfile::timeout_for(const Spec& spec) const {
  return spec.options().timeout.value_or(to_duration(config.timeout()));
}

std::uint64_t PoolProfile::output_limit_for(const Spec& spec) const {
  return spec.options().output_limit.value_or(
      config.has_output_limit() ? config.output_limit() : settings->limits.max_output_bytes);
}

std::string runner_of(const Spec::Shared& spec) {
  return spec.names_program() ? "~" + spec.owner.name : *spec.handler;
}

}  // namespace poold::model
