#include "exec/executor.h"

#include "api/values.h"
#include "common/text.h"

namespace poold::exec {

Duration Assignment::timeout() const {
  return to_duration(spec.has_timeout() ? spec.timeout() : pool.config.timeout());
}

std::uint64_t Assignment::output_limit() const {
  if (spec.has_output_limit()) return spec.output_limit();
  return pool.config.has_output_limit() ? pool.config.output_limit()
                                        : settings.limits.max_output_bytes;
}

Report Report::success(std::string result) {
  Report report;
  report.attempt.set_state(v1::TASK_STATE_SUCCEEDED);
  report.result = std::move(result);
  return report;
}

Report Report::failure(std::string_view reason) {
  Report report;
  report.attempt.set_state(v1::TASK_STATE_FAILED);
  report.attempt.set_reason(as_message(reason));
  return report;
}

}  // namespace poold::exec
