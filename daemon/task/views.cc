#include "task/views.h"

#include "output/frames.h"

namespace poold::task {
namespace {

template <class View>
void copy_exit(const stored::Attempt& attempt, View& view) {
  if (attempt.has_exit_code()) view.set_exit_code(attempt.exit_code());
  if (attempt.has_signal()) view.set_signal(attempt.signal());
}

void describe(const stored::Attempt& attempt, v1::Attempt& view) {
  view.set_state(attempt.state());
  view.set_reason(attempt.reason());
  copy_exit(attempt, view);
  view.set_start_failure(attempt.start_failure());
  view.set_worker(attempt.worker());
  set_time(view.mutable_start_time(), Duration(attempt.start_time()));
  set_time(view.mutable_queue_wait(), Duration(attempt.queue_wait()));
  if (!is_final(attempt.state())) return;
  set_time(view.mutable_run_time(), Duration(attempt.run_time()));
  if (attempt.peak_memory() > 0) set_time(view.mutable_cpu_time(), Duration(attempt.cpu_time()));
  view.set_peak_memory_bytes(attempt.peak_memory());
  view.set_output_bytes(attempt.output_size());
  view.set_leftovers_killed(attempt.leftovers_killed());
}

}  // namespace

void describe(const Snapshot& task, const Caller& caller, Detail detail, v1::Task& view) {
  v1::TaskSpec& spec = *view.mutable_spec();
  task.spec().unpack(spec);
  if (!caller.controls(task.owner(), spec.pool())) detail = Detail::kListed;
  if (detail != Detail::kWhole && spec.has_call()) {
    // Swapped out, since clearing would keep the memory.
    std::string().swap(*spec.mutable_call()->mutable_payload());
  } else if (detail != Detail::kWhole) {
    std::string().swap(*spec.mutable_command()->mutable_input());
    spec.mutable_command()->clear_env();
  }

  const stored::Progress& progress = task.progress();
  view.set_id(task.id());
  view.set_pool(spec.pool());
  view.set_state(task.state());
  view.set_reason(task.state() == v1::TASK_STATE_SUCCEEDED && progress.reason().empty()
                      ? (spec.has_call() ? "the handler returned" : "exited with code 0")
                      : progress.reason());
  view.set_attempt(progress.attempts_size());
  view.set_owner(progress.owner_name());
  view.set_retry_of(progress.retry_of());
  set_time(view.mutable_submit_time(), Duration(task.submit_time()));
  if (is_final(task.state())) set_time(view.mutable_end_time(), Duration(progress.end_time()));
  if (detail != Detail::kListed) view.set_result(progress.result());
  for (const stored::Attempt& attempt : progress.attempts())
    describe(attempt, *view.add_attempts());
  if (progress.attempts().empty()) return;
  copy_exit(*progress.attempts().rbegin(), view);
  view.set_worker(progress.attempts().rbegin()->worker());
}

void describe(const Snapshot& task, bool with_small_output, v1::TaskResult& view) {
  const stored::Progress& progress = task.progress();
  view.set_id(task.id());
  view.set_state(task.state());
  if (task.state() != v1::TASK_STATE_SUCCEEDED) view.set_reason(progress.reason());
  if (!progress.result().empty()) view.set_result(progress.result());
  if (progress.attempts().empty()) return;
  const stored::Attempt& attempt = *progress.attempts().rbegin();
  copy_exit(attempt, view);
  view.set_start_failure(attempt.start_failure());
  view.set_output_bytes(attempt.output_size());
  view.set_leftovers_killed(attempt.leftovers_killed());
  if (!with_small_output) return;
  output::for_each_frame(attempt.small_log(), [&](output::Stream stream, std::string_view data) {
    v1::OutputChunk& chunk = *view.add_output();
    chunk.set_stream(static_cast<v1::OutputStream>(stream));
    chunk.set_data(std::string(data));
  });
}

}  // namespace poold::task
