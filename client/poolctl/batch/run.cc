#include "poolctl/batch/run.h"

#include <google/protobuf/struct.pb.h>
#include <stdio_ext.h>

#include <filesystem>
#include <thread>

#include "poolctl/batch/output.h"
#include "poolctl/batch/then.h"
#include "poolctl/exit.h"
#include "poolctl/failure.h"
#include "poolctl/files.h"
#include "poolctl/format.h"
#include "poolctl/print.h"
#include "poolctl/streams.h"

namespace poold::ctl {
namespace {

constexpr auto kProgressInterval = std::chrono::milliseconds(200);
constexpr std::size_t kLongestQuotedItem = 60;
// A line may be a payload of megabytes, and thousands are pending.
constexpr std::size_t kLongestKeptItem = 4096;

}  // namespace

BatchRun::BatchRun(Session& session, const BatchPlan& plan)
    : session_(session),
      plan_(plan),
      template_(plan.spec, plan.names),
      renewals_(plan.spec.request_id().empty() || (plan.detach && !plan.follow_up)
                    ? Renewals()
                    : Renewals(session.daemon(), plan.spec.labels().at("batch"))),
      report_(plan.spec.labels().at("batch")),
      batch_(session.daemon(), {.wait_for_results = !plan.detach, .keep_order = plan.keep_order}) {
  if (!plan.results_file.empty()) results_.emplace(plan.results_file, plan.names);
  if (plan.halt_after > 0) batch_.on_result([this](const Item& item) { count_failure(item); });
}

void BatchRun::run(ItemSource& items) {
  if (isatty(STDERR_FILENO) != 0) {
    report_.set_total(items.count().value_or(0));
    std::thread([this] {
      for (;; report_.draw_progress()) std::this_thread::sleep_for(kProgressInterval);
    }).detach();
  }
  std::thread([this, &items] { guarded([&] { feed(items); }); }).detach();
  guarded([this] {
    batch_.run([this](const Item& item) { accept(item); },
               [this](const Item& item) { finish(item); },
               [this] {
                 flush();
                 // The command of --then is submitted as early as possible, so that it runs even if
                 // poolctl is killed. But it may want to read the file of --results.
                 if (!results_ && plan_.halt_after == 0) submit_follow_up_once();
               });
    if (is_halted_) halt();
    if (is_interrupted_ || is_halted_) report_.catch_up(session_.daemon());
  });
  if (results_) guarded([this] { finish_results(); });
  guarded([this] { submit_follow_up_once(); });
  leave(conclude());
}

void BatchRun::interrupt() {
  is_interrupted_ = true;
  batch_.abandon();
}

void BatchRun::feed(ItemSource& items) {
  std::uint64_t position = 0;
  for (std::optional<BatchItem> item; (item = items.next()); ++position) {
    if (!add(std::move(*item), position)) return;
  }
  report_.set_total(position);
  has_added_all_ = true;
  batch_.close();
}

// False if the batch is closed.
bool BatchRun::add(BatchItem item, std::uint64_t position) {
  std::string note = note_for(item);
  v1::TaskSpec spec;
  try {
    spec = template_.spec_for(item);
    if (!spec.has_call()) load_files(*spec.mutable_command(), plan_.longest_item);
  } catch (const std::invalid_argument& error) {
    report_.refused(note, error.what());
    if (results_) results_->add_unfinished(position, item, 0, error.what());
    return true;
  }
  if (keeps_items()) {
    item.text = shortened(item.text, kLongestKeptItem);
    const std::lock_guard lock(mutex_);
    pending_[added_] = {position, std::move(item)};
  }
  ++added_;
  return batch_.add_buffered(std::move(spec), std::move(note));
}

void BatchRun::accept(const Item& item) {
  ++answered_;
  report_.accepted(item.id, !plan_.detach);
  if (plan_.follow_up) ids_.push_back(renewals_.latest_of(item.id));
  if (!keeps_items()) return;
  const std::lock_guard lock(mutex_);
  pending_.at(item.index).id = item.id;
}

void BatchRun::count_failure(const Item& item) {
  const v1::TaskState state = item.result.state();
  if (state == v1::TASK_STATE_SUCCEEDED || state == v1::TASK_STATE_CANCELLED ||
      renewals_.has(item.id))
    return;
  if (++failures_ != plan_.halt_after) return;
  is_halted_ = true;
  batch_.abandon();
}

void BatchRun::finish(const Item& item) {
  if (item.error) {
    ++answered_;
    const Pending pending = take_pending(item.index);
    report_.refused(item.note, item.error->message());
    if (results_)
      results_->add_unfinished(pending.position, pending.item, 0, item.error->message());
    // Any other refusal would be the same for the remaining items, so it ends the batch.
    const auto reason = item.error->reason();
    if (reason != v1::ERROR_REASON_INVALID_REQUEST && reason != v1::ERROR_REASON_TOO_LARGE) {
      stop_for(std::make_exception_ptr(client::Error(*item.error)));
    }
    return;
  }
  if (plan_.detach) return;
  if (item.result.state() != v1::TASK_STATE_SUCCEEDED && renewals_.has(item.id)) {
    flush();
    if (auto result =
            await_result(session_.daemon(), renewals_.latest_of(item.id), is_interrupted_))
      show({.note = item.note, .id = item.id, .result = std::move(*result)},
           take_pending(item.index));
  } else {
    show(item, take_pending(item.index));
  }
}

BatchRun::Pending BatchRun::take_pending(std::uint64_t index) {
  if (!keeps_items()) return {};
  const std::lock_guard lock(mutex_);
  return std::move(pending_.extract(index).mapped());
}

void BatchRun::show(const Item& item, const Pending& pending) {
  const v1::TaskResult& result = item.result;
  const bool has_output = session_.json || result.output_bytes() > 0 || has_answer(result);
  if (!plan_.quiet && has_output) write([&] { print(result, pending.item); });
  if (!result.files().empty())
    write([&] { has_lost_files_ |= !save_files(result.id(), result.files()); });
  report_.ended(item, is_halted_);
  if (results_)
    results_->add(pending.position, pending.item, result, last_line_of(session_, result));
}

void BatchRun::print(const v1::TaskResult& result, const BatchItem& item) {
  if (session_.json) return print_result_json(result, item, plan_.names);
  if (plan_.tag) return print_tagged_output(session_, result, item.text);
  print_output(session_, result);
  if (has_answer(result) && (plan_.null || !result.result().ends_with('\n'))) {
    write_output({plan_.null ? "" : "\n", 1});
  }
}

// Output that cannot be written, as after `| head`, ends the batch as Ctrl-C does.
void BatchRun::write(const std::function<void()>& produce) {
  if (is_output_lost_) return;
  try {
    const auto terminal = report_.hide_progress();
    produce();
  } catch (const OutputError&) {
    is_output_lost_ = true;
    stop_for(std::current_exception());
    interrupt();
  }
}

// Sends on what the latest results printed, in one system call.
void BatchRun::flush() {
  if (__fpending(stdout) > 0) write(&flush_output);
}

// Cancels what has not started. The stream has been abandoned first, or the daemon would admit more
// items into the room that this frees.
void BatchRun::halt() {
  v1::CancelTasksRequest request;
  v1::TaskFilter& unstarted = *request.mutable_filter();
  (*unstarted.mutable_labels())["batch"] = plan_.spec.labels().at("batch");
  unstarted.add_states(v1::TASK_STATE_WAITING);
  unstarted.add_states(v1::TASK_STATE_QUEUED);
  // The daemon may have admitted some more before it saw the stream end.
  while (!session_.daemon().call(request).cancelled_task_ids().empty()) {
  }
  std::unique_lock lock(mutex_);
  const std::map<std::uint64_t, Pending> left = pending_;
  lock.unlock();
  for (const auto& [index, pending] : left) {
    if (pending.id == 0) continue;
    flush();
    std::optional<v1::TaskResult> result =
        await_result(session_.daemon(), renewals_.latest_of(pending.id), is_interrupted_);
    if (!result) return;
    show({.note = note_for(pending.item), .id = pending.id, .result = std::move(*result)},
         take_pending(index));
  }
}

void BatchRun::finish_results() {
  const std::lock_guard lock(mutex_);
  for (const auto& [index, pending] : pending_) {
    results_->add_unfinished(pending.position, pending.item, pending.id,
                             is_halted_ ? "the batch halted" : "the batch was cut short");
  }
  results_->finish();
}

bool BatchRun::is_all_submitted() const { return has_added_all_ && answered_ == added_; }

void BatchRun::submit_follow_up_once() {
  if (!plan_.follow_up || follow_up_id_ != 0 || !(is_all_submitted() || is_halted_)) return;
  if (const std::lock_guard lock(mutex_); cause_ && !is_output_lost_) return;
  const std::string here = session_.daemon_is_own() ? std::filesystem::current_path() : "";
  follow_up_id_ =
      submit_follow_up(session_.daemon(), template_.without_parameters(*plan_.follow_up, here),
                       plan_.spec, std::move(ids_));
}

// Returns whether it succeeded.
bool BatchRun::await_follow_up() {
  const std::optional<v1::TaskResult> result =
      await_result(session_.daemon(), follow_up_id_, is_interrupted_);
  if (!result) return false;
  if (!plan_.quiet && !session_.json) write([&] { print_output(session_, *result); });
  if (result->state() == v1::TASK_STATE_SUCCEEDED) return true;
  warn("--then: task {} {}", follow_up_id_, describe_end(result->state(), result->reason()));
  return false;
}

int BatchRun::conclude() {
  if (plan_.detach && report_.submitted() > 0) {
    google::protobuf::Struct object;
    (*object.mutable_fields())["label"].set_string_value(report_.label());
    write([&] { session_.json ? print_json(object) : write_output(report_.label() + "\n"); });
  }
  report_.print_summary();
  if (is_halted_)
    warn(
        "halted after {}; the items that had not started were not run, and "
        "'poolctl retry --label {}' renews the failed and the cancelled ones",
        count_of(plan_.halt_after, "failure"), report_.label());
  if (is_interrupted_)
    warn("interrupted; the rest of the input was not submitted, and unfinished tasks carry on");
  if (plan_.follow_up && follow_up_id_ == 0) warn("the command of --then was not submitted");
  bool has_failed = report_.has_failures() || has_lost_files_ || is_interrupted_;
  if (follow_up_id_ != 0 && !plan_.detach) guarded([&] { has_failed |= !await_follow_up(); });
  try {
    if (const std::lock_guard lock(mutex_); cause_) std::rethrow_exception(cause_);
  } catch (const std::exception& error) {
    return report(error);
  }
  return has_failed ? kFailure : kSuccess;
}

bool BatchRun::keeps_items() const {
  return !plan_.detach && (session_.json || plan_.tag || results_ || plan_.halt_after > 0);
}

std::string BatchRun::note_for(const BatchItem& item) const {
  return fmt::format("{} {} ({})", plan_.names.empty() ? "line" : "item", item.number,
                     shortened(as_message(item.text), kLongestQuotedItem));
}

bool BatchRun::has_answer(const v1::TaskResult& result) const {
  return plan_.spec.has_call() && result.state() == v1::TASK_STATE_SUCCEEDED;
}

void BatchRun::guarded(const std::function<void()>& step) try {
  step();
} catch (const std::exception&) {
  stop_for(std::current_exception());
}

void BatchRun::stop_for(const std::exception_ptr& cause) {
  const std::lock_guard lock(mutex_);
  if (!cause_) cause_ = cause;
  batch_.close();
}

}  // namespace poold::ctl
