#include "model/progress.h"

#include "common/text.h"
#include "store/records.pb.h"

namespace poold::model {
namespace {

Attempt decode_attempt(stored::Attempt& record) {
  Grants grants;
  for (const v1::Grant& grant : record.grants()) grants.push_back(Grant::from(grant));
  return {
      .worker = std::make_shared<std::string>(record.worker()),
      .on_caller = record.on_caller(),
      .is_remote = record.remote(),
      .is_under_lease = record.under_lease(),
      .keeper_id = record.keeper_id(),
      .node = record.node(),
      .grants = std::move(grants),
      .start_time = record.start_time(),
      .queue_wait = Duration(record.queue_wait()),
      .outcome = {
          .state = record.state(),
          .start_failure = record.start_failure(),
          .exit_code = record.has_exit_code() ? std::optional(record.exit_code()) : std::nullopt,
          .signal = record.has_signal() ? std::optional(record.signal()) : std::nullopt,
          .leftovers_killed = record.leftovers_killed(),
          .reason = record.reason(),
          .run_time = Duration(record.run_time()),
          .cpu_time = Duration(record.cpu_time()),
          .peak_memory = record.peak_memory(),
          .output_size = record.output_size(),
          .output_file_bytes = record.output_file_bytes(),
          .small_log = std::move(*record.mutable_small_log()),
      }};
}

void encode_attempt(const Attempt& attempt, stored::Attempt& record) {
  const Outcome& outcome = attempt.outcome;
  record.set_worker(*attempt.worker);
  record.set_on_caller(attempt.on_caller);
  record.set_keeper_id(attempt.keeper_id);
  record.set_remote(attempt.is_remote);
  record.set_under_lease(attempt.is_under_lease);
  if (!attempt.node.empty()) record.set_node(attempt.node);
  for (const Grant& grant : attempt.grants) grant.copy_to(*record.add_grants());
  record.set_start_time(attempt.start_time);
  record.set_queue_wait(attempt.queue_wait.count());
  record.set_state(outcome.state);
  record.set_start_failure(outcome.start_failure);
  if (outcome.exit_code) record.set_exit_code(*outcome.exit_code);
  if (outcome.signal) record.set_signal(*outcome.signal);
  record.set_leftovers_killed(outcome.leftovers_killed);
  record.set_reason(outcome.reason);
  record.set_run_time(outcome.run_time.count());
  record.set_cpu_time(outcome.cpu_time.count());
  record.set_peak_memory(outcome.peak_memory);
  record.set_output_size(outcome.output_size);
  record.set_output_file_bytes(outcome.output_file_bytes);
  record.set_small_log(outcome.small_log);
}

}  // namespace

Grant Grant::from(const v1::Grant& message) {
  return {message.name(),
          checked_amount(message.name(), message.amount()),
          {message.devices().begin(), message.devices().end()}};
}

void Grant::copy_to(v1::Grant& message) const {
  message.set_name(resource);
  message.set_amount(to_number(amount));
  message.mutable_devices()->Assign(devices.begin(), devices.end());
}

Outcome Outcome::failure(std::string_view reason) {
  return {.state = v1::TASK_STATE_FAILED, .reason = as_message(reason)};
}

Progress Progress::decode(const std::string& bytes, Owner& owner) {
  stored::Progress record;
  if (!record.ParseFromString(bytes)) throw std::invalid_argument("its progress is unreadable");
  owner.name = record.owner_name();
  owner.untrusted = record.untrusted();
  if (record.has_owner_uid()) owner.uid = record.owner_uid();
  Progress progress{.reason = record.reason(),
                    .result = std::move(*record.mutable_result()),
                    .due_time = record.due_time(),
                    .end_time = record.end_time(),
                    .retry_of = record.retry_of(),
                    .cancelled_by = record.cancelled_by(),
                    .queued_behind = record.queued_behind(),
                    .reserved_by = record.reserved_by(),
                    .cancel_requested = record.cancel_requested(),
                    .is_held = record.is_held()};
  if (!record.spec_before_edits().empty()) {
    progress.revision = std::make_shared<Revision>(Revision{record.spec_before_edits()});
  }
  for (stored::Attempt& attempt : *record.mutable_attempts()) {
    progress.attempts.push_back(decode_attempt(attempt));
  }
  return progress;
}

std::string Progress::encode(const Owner& owner) const {
  constexpr std::size_t kLargestReused = 64 << 10;
  thread_local stored::Progress record;  // Reused with its parts, which saves allocating them.
  record.Clear();
  record.set_owner_name(owner.name);
  record.set_untrusted(owner.untrusted);
  if (owner.uid) record.set_owner_uid(*owner.uid);
  record.set_reason(reason);
  record.set_result(result);
  record.set_due_time(due_time);
  record.set_end_time(end_time);
  record.set_retry_of(retry_of);
  record.set_cancelled_by(cancelled_by);
  record.set_queued_behind(queued_behind);
  record.set_reserved_by(reserved_by);
  record.set_cancel_requested(cancel_requested);
  record.set_is_held(is_held);
  if (revision) record.set_spec_before_edits(revision->spec_before_edits);
  for (const Attempt& attempt : attempts) encode_attempt(attempt, *record.add_attempts());
  std::string encoded = record.SerializeAsString();
  if (encoded.size() > kLargestReused) stored::Progress().Swap(&record);
  return encoded;
}

std::uint64_t Progress::bytes() const {
  std::uint64_t total = reason.size() + result.size();
  for (const Attempt& attempt : attempts) {
    total += sizeof attempt + attempt.outcome.reason.size() + attempt.outcome.small_log.size();
  }
  return total;
}

std::uint64_t Progress::file_bytes() const {
  std::uint64_t total = 0;
  for (const Attempt& attempt : attempts) total += attempt.outcome.output_file_bytes;
  return total;
}

}  // namespace poold::model
