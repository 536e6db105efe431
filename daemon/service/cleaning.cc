#include "service/cleaning.h"

#include <set>

#include "engine/history.h"
#include "model/refusal.h"
#include "service/retention.h"

namespace poold::service {
namespace {

// As much as pruning erases at once. Commits wait for it.
constexpr std::size_t kCleanedPerSlice = 250;
constexpr std::size_t kBytesCleanedPerSlice = 4 << 20;

v1::TaskFilter of_ended_tasks(v1::TaskFilter filter) {
  for (const int state : filter.states()) {
    if (state < v1::TASK_STATE_WAITING || state > v1::TASK_STATE_RUNNING) continue;
    model::refuse(v1::ERROR_REASON_INVALID_REQUEST,
                  "only tasks that have ended can be removed; cancel the {} ones first",
                  word_for(static_cast<v1::TaskState>(state)));
  }
  if (!filter.states().empty()) return filter;
  for (int state = v1::TASK_STATE_SUCCEEDED; state <= v1::TaskState_MAX; ++state) {
    filter.add_states(static_cast<v1::TaskState>(state));
  }
  return filter;
}

}  // namespace

Cleaning::Cleaning(Parts parts, const Caller& caller, const v1::CleanTasksRequest& request)
    : parts_(parts), caller_(caller) {
  if (request.has_filter())
    matcher_ = parts.tasks.matcher(caller, of_ended_tasks(request.filter()));
  for (const TaskId id : std::set(request.ids().begin(), request.ids().end())) {
    if (!is_final(parts.tasks.require_own(caller, id).state())) {
      model::refuse(v1::ERROR_REASON_WRONG_STATE, "task {} has not ended", id);
    }
    named_.push_back(id);
  }
}

bool Cleaning::Slice::is_full() const {
  return stored.size() + in_memory.size() >= kCleanedPerSlice || bytes >= kBytesCleanedPerSlice;
}

bool Cleaning::Slice::contains(TaskId id) const {
  return std::ranges::binary_search(stored, id, {}, &store::Expired::id) ||
         std::ranges::binary_search(in_memory, id);
}

StoreJobPtr Cleaning::remove_some(std::function<void()> wake) {
  Slice slice;
  if (matcher_) {
    after_ = parts_.tasks.scan(*matcher_, {.after = after_, .limit = kCleanedPerSlice},
                               [&](const Snapshot& task) {
                                 take(task, slice);
                                 return !slice.is_full();
                               });
  }
  for (; !named_.empty() && !slice.is_full(); named_.pop_front()) {
    if (const Snapshot task = parts_.tasks.find(named_.front())) take(task, slice);
  }
  has_more_ = after_ != 0 || !named_.empty();
  if (!slice.in_memory.empty()) {
    *removed_ += parts_.driver.ask(
        [&](engine::State& state) { return engine::evict_early(state, slice.in_memory); });
  }
  return parts_.jobs.add(
      [&retention = parts_.retention, tasks = std::move(slice.stored), removed = removed_] {
        *removed += retention.remove(tasks);
        return false;
      },
      std::move(wake));
}

void Cleaning::take(const Snapshot& task, Slice& slice) {
  const model::Spec& spec = task.spec();
  if (!caller_.controls(spec.owner().id, spec.pool())) return;
  ++selected_;
  const model::Progress& progress = task.progress();
  // Without its renewal, the original would be retried a second time.
  const TaskId original = progress.retry_of;
  if (original != 0 && !slice.contains(original) && parts_.tasks.find(original)) return;
  if (!task.live()->durable) return slice.in_memory.push_back(task.id());
  const int attempts = static_cast<int>(progress.attempts.size());
  slice.stored.push_back({task.id(), progress.file_bytes() > 0 ? attempts : 0});
  slice.bytes += task.live()->bytes() + progress.file_bytes();
}

v1::CleanTasksResponse Cleaning::response() const {
  v1::CleanTasksResponse response;
  response.set_removed_count(*removed_);
  response.set_kept_count(selected_ - *removed_);
  return response;
}

}  // namespace poold::service
