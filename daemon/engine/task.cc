#include "engine/task.h"

#include <fmt/format.h>

#include "store/store.h"

namespace poold::engine {
namespace {

static_assert(sizeof(Task) <= 128);

const Progress kNoProgress;

}  // namespace

const Progress& Task::progress() const { return progress_ ? *progress_ : kNoProgress; }

Progress& Task::mutable_progress() {
  if (!progress_) progress_ = std::make_unique<Progress>();
  return *progress_;
}

Links& Task::links() {
  if (!maybe_links) maybe_links = std::make_unique<Links>();
  return *maybe_links;
}

void Task::trim_links() {
  const Links* links = maybe_links.get();
  if (links != nullptr && links->watchers.empty() && links->dependents.empty() &&
      links->dependencies.empty() && (links->obstacles == 0 || is_final(state)) &&
      links->deadline == Time() && links->claim == nullptr && links->unique == nullptr &&
      !links->blocked_submission) {
    maybe_links.reset();
  }
}

model::AttemptId Task::latest_attempt() const {
  return {id, static_cast<std::uint32_t>(progress().attempts.size())};
}

TaskPtr make_task(v1::TaskSpec& spec, const model::Owner& owner) {
  TaskPtr task(*new Task(model::Spec::pack(spec, owner)));
  task->priority = spec.priority();
  return task;
}

TaskPtr task_from_row(const store::TaskRow& row, v1::TaskSpec& spec) try {
  if (!spec.ParseFromString(row.spec)) throw std::invalid_argument("its spec is unreadable");
  model::Owner owner{row.owner};
  std::optional<Progress> progress;
  if (!row.progress.empty()) progress = Progress::decode(row.progress, owner);
  TaskPtr task = make_task(spec, owner);
  task->id = row.id;
  task->submit_time = row.submit_time;
  task->state = row.state;
  task->has_row = true;
  task->published = is_final(row.state);
  if (progress && *progress != kNoProgress) task->mutable_progress() = std::move(*progress);
  return task;
} catch (const std::invalid_argument& error) {
  throw store::StoreError(fmt::format("the store is damaged: task {}: {}", row.id, error.what()));
}

Snapshot::Snapshot(Task& task) : task_(task), state_(task.state) {
  if (is_final(state_) || &task.progress() == &kNoProgress) return;
  unfinished_progress_ = std::make_shared<Progress>(task.progress());
}

const Progress& Snapshot::progress() const {
  if (is_final(state_)) return task_->progress();
  return unfinished_progress_ ? *unfinished_progress_ : kNoProgress;
}

}  // namespace poold::engine
