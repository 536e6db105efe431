#include "fleet/reports.h"

#include "model/files.h"
#include "model/refusal.h"

namespace poold::fleet {
namespace {

constexpr std::uint64_t kLargestOutput = std::uint64_t{1} << 60;
constexpr int kHighestExitCode = 255;
constexpr int kHighestSignal = 64;
constexpr std::size_t kLongestRunner = 256;
constexpr std::size_t kLongestRollFailure = 32 << 10;

bool is_duration(std::int64_t nanoseconds) {
  return nanoseconds >= 0 && nanoseconds <= kLongestDuration.count();
}

// Empty if there is none.
std::string_view fault_of(const wire::Ended& end, const config::Limits& limits) {
  if (end.state() != v1::TASK_STATE_SUCCEEDED && end.state() != v1::TASK_STATE_FAILED &&
      end.state() != v1::TASK_STATE_INTERRUPTED) {
    return "an impossible state";
  }
  if (!v1::StartFailure_IsValid(end.start_failure()) ||
      !wire::StopCause_IsValid(end.stopped_by())) {
    return "an unknown cause";
  }
  if (end.exit_code() < 0 || end.exit_code() > kHighestExitCode || end.signal() < 0 ||
      end.signal() > kHighestSignal) {
    return "an impossible exit status";
  }
  if (!is_duration(end.run_time()) || !is_duration(end.cpu_time()) || end.retry_after() < 0 ||
      Duration(end.retry_after()) > model::kLongestRetryAfter) {
    return "an impossible time";
  }
  if (has_oversized_result(end, limits)) {
    return "a result larger than limits.max_payload_bytes";
  }
  if (end.output_size() > kLargestOutput) return "an impossible amount of output";
  if (!end.small_log().empty() && (end.small_log().size() > output::kLargestSmallLog ||
                                   output::size_of_frames(end.small_log()) != end.output_size())) {
    return "malformed output";
  }
  return {};
}

}  // namespace

// A command's result is its files, of which the limit counts only the data.
bool has_oversized_result(const wire::Ended& message, const config::Limits& limits) {
  const bool is_command = message.has_exit_code() || message.has_signal();
  const std::size_t packing = is_command ? model::kMostPackingBytes : 0;
  return message.result().size() > limits.max_payload_bytes + packing;
}

void write_end(model::AttemptId id, model::report::Ended& ended, wire::Ended& message) {
  model::Outcome& outcome = ended.outcome;
  set_id(message.mutable_id(), id);
  message.set_state(outcome.state);
  message.set_reason(std::move(outcome.reason));
  if (outcome.exit_code) message.set_exit_code(*outcome.exit_code);
  if (outcome.signal) message.set_signal(*outcome.signal);
  message.set_start_failure(outcome.start_failure);
  message.set_leftovers_killed(outcome.leftovers_killed);
  message.set_run_time(outcome.run_time.count());
  message.set_cpu_time(outcome.cpu_time.count());
  message.set_peak_memory(outcome.peak_memory);
  message.set_output_size(outcome.output_size);
  message.set_small_log(std::move(outcome.small_log));
  message.set_result(std::move(ended.result));
  message.set_stopped_by(static_cast<wire::StopCause>(ended.stopped_by));
  message.set_is_permanent(ended.is_permanent);
  if (ended.retry_after) message.set_retry_after(ended.retry_after->count());
}

model::RemoteReport checked_end(wire::Ended& message, const config::Limits& limits) {
  model::report::Ended ended{.task = message.id().task(), .time = model::Clock::now()};
  if (const std::string_view fault = fault_of(message, limits); !fault.empty()) {
    ended.outcome = model::Outcome::failure(fmt::format("its node reported {}", fault));
    return {message.id().number(), std::move(ended)};
  }
  model::Outcome& outcome = ended.outcome;
  outcome.state = message.state();
  outcome.reason = as_message(message.reason());
  if (message.has_exit_code()) outcome.exit_code = message.exit_code();
  if (message.has_signal()) outcome.signal = message.signal();
  outcome.start_failure = message.start_failure();
  outcome.leftovers_killed = message.leftovers_killed();
  outcome.run_time = Duration(message.run_time());
  outcome.cpu_time = Duration(message.cpu_time());
  outcome.peak_memory = message.peak_memory();
  outcome.output_size = message.output_size();
  outcome.small_log = std::move(*message.mutable_small_log());
  ended.result = std::move(*message.mutable_result());
  ended.stopped_by = static_cast<model::StopCause>(message.stopped_by());
  ended.is_permanent = message.is_permanent();
  if (message.has_retry_after()) ended.retry_after = Duration(message.retry_after());
  return {message.id().number(), std::move(ended)};
}

model::RemoteReport checked_progress(const wire::Progressed& message) {
  const auto progress = std::make_shared<v1::CallProgress>();
  progress->set_done(message.progress().done());
  progress->set_total(message.progress().total());
  progress->set_message(as_message(message.progress().message()));
  return {message.id().number(), model::report::Progressed{message.id().task(), progress}};
}

model::RemoteReport checked_rolled(const wire::Rolled& message) {
  const std::string& failure = message.failure();
  return {0,
          model::report::Rolled{
              message.id(), failure.size() <= kLongestRollFailure ? failure : as_message(failure)}};
}

model::RemoteReport checked_ready(const wire::Ready& message) {
  if (!is_valid_name(message.pool()) || message.runner().size() > kLongestRunner) {
    model::refuse(v1::ERROR_REASON_INVALID_REQUEST, "the node reported an impossible name");
  }
  return {0, model::report::Ready{message.pool(), message.runner()}};
}

output::Excerpt Excerpt::as_read_from(std::uint64_t offset) const {
  output::Excerpt excerpt{.missing = start - offset, .next_offset = end};
  output::for_each_frame(frames, [&](output::Stream stream, std::string_view data) {
    excerpt.chunks.push_back({stream, std::string(data)});
  });
  return excerpt;
}

Excerpt checked_excerpt(wire::Excerpt& message, const wire::Read& read) {
  if (!message.failure().empty()) return {.failure = printable(as_message(message.failure()))};
  const std::optional<std::uint64_t> length = output::size_of_frames(message.frames());
  const std::uint64_t size = message.size();
  const std::uint64_t start = message.start();
  const bool is_possible = length && *length <= output::kLargestSegment && size <= kLargestOutput &&
                           start <= size && *length <= size - start;
  if (is_possible && read.has_tail_lines()) return {size, start, start};
  if (size <= read.offset()) return {size, read.offset(), read.offset()};
  if (!is_possible || start < read.offset() || (*length == 0 && start < size)) {
    return {.failure = "it sent malformed output"};
  }
  return {size, start, start + *length, std::move(*message.mutable_frames())};
}

}  // namespace poold::fleet
