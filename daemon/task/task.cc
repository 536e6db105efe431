#include "task/task.h"

#include <fmt/format.h>

#include "store/sqlite.h"

namespace poold::task {

TaskPtr Task::from_row(store::TaskRow row) {
  auto task = std::make_shared<Task>(PackedSpec(std::move(row.spec)));
  task->id = row.id;
  task->owner = row.owner;
  task->submit_time = row.submit_time;
  task->state = row.state;
  task->has_row = true;
  task->published = is_final(row.state);
  if (!row.progress.empty() && !task->mutable_progress().ParseFromString(row.progress)) {
    throw store::StoreError(fmt::format("poold.db is damaged: task {} is unreadable", row.id));
  }
  return task;
}

stored::Progress& Task::mutable_progress() {
  if (!progress_) progress_ = std::make_unique<stored::Progress>();
  return *progress_;
}

Ties& Task::ties() {
  if (!maybe_ties) maybe_ties = std::make_unique<Ties>();
  return *maybe_ties;
}

std::uint64_t Task::file_bytes() const {
  std::uint64_t bytes = 0;
  for (const stored::Attempt& attempt : progress().attempts()) bytes += attempt.output_file_bytes();
  return bytes;
}

Snapshot::Snapshot(TaskPtr task) : task_(std::move(task)), state_(task_->state) {
  if (is_final(state_) || &task_->progress() == &stored::Progress::default_instance()) return;
  unfinished_progress_ = std::make_shared<stored::Progress>(task_->progress());
}

const stored::Progress& Snapshot::progress() const {
  if (is_final(state_)) return task_->progress();
  return unfinished_progress_ ? *unfinished_progress_ : stored::Progress::default_instance();
}

}  // namespace poold::task
