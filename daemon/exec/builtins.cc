#include "exec/builtins.h"

#include <absl/strings/ascii.h>

#include <condition_variable>
#include <mutex>

namespace poold::exec {

Report EchoHandler::run(const Assignment& assignment) {
  return Report::success(assignment.spec.call().payload());
}

Report SleepHandler::run(const Assignment& assignment) {
  const std::string text(absl::StripAsciiWhitespace(assignment.spec.call().payload()));
  sleep_unless_stopped(parse_duration(text), assignment.interruption.token());
  return Report::success({});
}

bool sleep_unless_stopped(Duration duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace poold::exec
