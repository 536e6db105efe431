#include "service/views.h"

#include "engine/dependencies.h"
#include "model/files.h"
#include "output/frames.h"

namespace poold::service {
namespace {

template <class View>
void copy_exit(const model::Outcome& outcome, View& view) {
  if (outcome.exit_code) view.set_exit_code(*outcome.exit_code);
  if (outcome.signal) view.set_signal(*outcome.signal);
}

template <class View>
void copy_result(const Snapshot& task, View& view) {
  const std::string& result = task.progress().result;
  if (result.empty()) return;
  if (task.spec().is_call()) return view.set_result(result);
  *view.mutable_files() = model::unpack_files(result, task.spec());
}

void describe(const model::Attempt& attempt, v1::Attempt& view) {
  const model::Outcome& outcome = attempt.outcome;
  view.set_state(outcome.state);
  view.set_reason(outcome.reason);
  copy_exit(outcome, view);
  view.set_start_failure(outcome.start_failure);
  view.set_worker(*attempt.worker);
  view.set_node(attempt.node);
  for (const model::Grant& grant : attempt.grants) grant.copy_to(*view.add_resources());
  set_time(view.mutable_start_time(), Duration(attempt.start_time));
  set_time(view.mutable_queue_wait(), attempt.queue_wait);
  if (!is_final(outcome.state)) return;
  set_time(view.mutable_run_time(), outcome.run_time);
  if (outcome.peak_memory > 0) set_time(view.mutable_cpu_time(), outcome.cpu_time);
  view.set_peak_memory_bytes(outcome.peak_memory);
  view.set_output_bytes(outcome.output_size);
  view.set_leftovers_killed(outcome.leftovers_killed);
}

bool is_on_hold(v1::TaskState state, const model::Progress& progress) {
  return progress.is_held && !is_final(state);
}

std::string_view reason_of(v1::TaskState state, const model::Spec& spec,
                           const model::Progress& progress) {
  if (state == v1::TASK_STATE_SUCCEEDED && progress.reason.empty()) {
    return spec.is_call() ? "the handler returned" : "exited with code 0";
  }
  if (is_on_hold(state, progress)) return "on hold until it is released";
  return progress.reason;
}

model::TaskFacts facts_from(const engine::Task& task, v1::TaskState state,
                            const model::Progress& progress) {
  const model::Spec& spec = task.spec_as_of(progress.revision.get());
  return {task.id,
          state,
          &spec,
          is_final(state) ? progress.end_time : task.submit_time,
          reason_of(state, spec, progress),
          progress.attempts.empty() ? std::string_view() : progress.attempts.back().node};
}

}  // namespace

model::TaskFacts facts_of(const Snapshot& task) {
  return facts_from(*task.live(), task.state(), task.progress());
}

model::TaskFacts facts_of(const engine::Task& task) {
  return facts_from(task, task.state, task.progress());
}

void describe(const Snapshot& task, const model::Caller& caller, Detail detail, v1::Task& view) {
  const model::Spec& spec = task.spec();
  const bool is_controlled = caller.controls(spec.owner().id, spec.pool());
  if (!is_controlled) detail = Detail::kListed;
  spec.unpack(*view.mutable_spec(), /*with_data=*/detail == Detail::kWhole);
  if (detail != Detail::kWhole) model::remove_env(*view.mutable_spec());

  const model::Progress& progress = task.progress();
  view.set_id(task.id());
  view.set_pool(spec.pool());
  view.set_state(task.state());
  view.set_reason(std::string(reason_of(task.state(), spec, progress)));
  view.set_attempt(progress.attempts.size());
  view.set_owner(spec.owner().name);
  view.set_retry_of(progress.retry_of);
  view.set_held(is_on_hold(task.state(), progress));
  view.set_edited(progress.revision != nullptr);
  set_time(view.mutable_submit_time(), Duration(task.submit_time()));
  if (is_final(task.state())) set_time(view.mutable_end_time(), Duration(progress.end_time));
  if (task.state() == v1::TASK_STATE_WAITING && progress.due_time != 0 &&
      progress.reason != engine::kWaitingForRoom) {
    set_time(view.mutable_due_time(), Duration(progress.due_time));
  }
  if (detail != Detail::kListed) copy_result(task, view);
  if (progress.of_call) {
    *view.mutable_progress() = *progress.of_call;
    if (!is_controlled) view.mutable_progress()->clear_message();
  }
  for (const model::Attempt& attempt : progress.attempts) describe(attempt, *view.add_attempts());
  if (progress.attempts.empty()) return;
  copy_exit(progress.attempts.back().outcome, view);
  view.set_worker(*progress.attempts.back().worker);
  view.set_node(progress.attempts.back().node);
}

void describe(const Snapshot& task, bool with_small_output, v1::TaskResult& view) {
  const model::Progress& progress = task.progress();
  view.set_id(task.id());
  view.set_state(task.state());
  if (task.state() != v1::TASK_STATE_SUCCEEDED) view.set_reason(progress.reason);
  copy_result(task, view);
  if (progress.attempts.empty()) return;
  const model::Outcome& outcome = progress.attempts.back().outcome;
  copy_exit(outcome, view);
  view.set_start_failure(outcome.start_failure);
  view.set_output_bytes(outcome.output_size);
  view.set_leftovers_killed(outcome.leftovers_killed);
  view.set_run_time_nanos(outcome.run_time.count());
  if (!with_small_output) return;
  output::for_each_frame(outcome.small_log, [&](output::Stream stream, std::string_view data) {
    v1::OutputChunk& chunk = *view.add_output();
    chunk.set_stream(static_cast<v1::OutputStream>(stream));
    chunk.set_data(std::string(data));
  });
}

}  // namespace poold::service
