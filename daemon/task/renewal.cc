#include "task/renewal.h"

#include "task/engine.h"
#include "task/listing.h"
#include "task/refusal.h"

namespace poold::task {
namespace {

constexpr std::size_t kTasksPerWave = 1000;
constexpr std::size_t kBytesPerWave = 16 << 20;

}  // namespace

Renewer::Renewer(Engine& engine, std::shared_ptr<const Caller> caller,
                 const v1::RetryTasksRequest& request)
    : engine_(engine), caller_(std::move(caller)) {
  for (const auto state = engine.lock(); const auto& [id, task] : state->volatile_tasks) {
    if (task->progress().retry_of() != 0) renewals_[task->progress().retry_of()] = id;
    if (task->progress().cancelled_by() != 0)
      cancelled_by_.emplace(task->progress().cancelled_by(), id);
  }
  select(request);
  add_cancelled_dependents();
}

void Renewer::select(const v1::RetryTasksRequest& request) {
  for (const TaskId id : request.ids()) {
    if (!is_final(engine_.snapshot(require_own_task(engine_, *caller_, id)).state())) {
      refuse(v1::ERROR_REASON_WRONG_STATE, "task {} has not ended", id);
    }
    to_do_.insert(id);
  }
  if (!request.has_filter()) return;
  v1::TaskFilter filter = request.filter();
  for (int state = v1::TASK_STATE_FAILED;
       request.filter().states().empty() && state <= v1::TaskState_MAX; ++state) {
    filter.add_states(static_cast<v1::TaskState>(state));
  }
  store::Range range{.limit = kTasksPerWave};
  do {
    range.after = scan(engine_, *caller_, filter, range, [this](const Snapshot& task) {
      const bool is_own = caller_->is_admin() || task.owner() == caller_->owner;
      if (is_own && is_final(task.state()) && renewal_of(task.id()) == 0) to_do_.insert(task.id());
      return true;
    });
  } while (range.after != 0);
}

// The loop reaches what it inserts, as dependents come later in the set.
void Renewer::add_cancelled_dependents() {
  for (const TaskId cause : to_do_) {
    std::vector<TaskId> dependents = engine_.store.cancelled_by(cause);
    const auto [first, last] = cancelled_by_.equal_range(cause);
    for (auto entry = first; entry != last; ++entry) dependents.push_back(entry->second);
    for (const TaskId id : dependents) {
      if (renewal_of(id) == 0) to_do_.insert(id);
    }
  }
}

TaskId Renewer::renewal_of(TaskId id) const {
  const auto found = renewals_.find(id);
  return std::max(found != renewals_.end() ? found->second : 0, engine_.store.latest_retry_of(id));
}

std::shared_ptr<Submission> Renewer::next_wave(const InboxPtr& inbox) {
  auto submission = std::make_shared<Submission>();
  wave_.clear();
  for (std::size_t bytes = 0;
       !to_do_.empty() && wave_.size() < kTasksPerWave && bytes < kBytesPerWave;
       to_do_.erase(to_do_.begin())) {
    const TaskId id = *to_do_.begin();
    try {
      const TaskPtr task = require_own_task(engine_, *caller_, id);
      v1::TaskSpec spec = task->spec.unpack();
      if (!renew_spec(*task, spec)) break;
      bytes += task->spec.size();
      submission->specs.Add(std::move(spec));
      wave_.push_back(
          {id, task->owner, task->progress().owner_name(), task->progress().untrusted()});
    } catch (const Refusal& refusal) {
      *add_answer(id).mutable_error() = refusal.error();
    }
  }
  if (wave_.empty()) return nullptr;

  submission->caller = caller_;
  submission->inbox = inbox;
  submission->wait_for_room = true;
  submission->prepare(*engine_.setup());
  submission->look_up(engine_);
  for (std::size_t i = 0; i < wave_.size(); ++i) {
    const TaskPtr& task = submission->drafts[i].task;
    if (!task) continue;
    task->owner = wave_[i].owner;
    task->mutable_progress().set_owner_name(wave_[i].owner_name);
    task->mutable_progress().set_untrusted(wave_[i].untrusted);
    task->mutable_progress().set_retry_of(wave_[i].id);
  }
  return submission;
}

bool Renewer::renew_spec(const Task& task, v1::TaskSpec& spec) const {
  spec.clear_request_id();
  spec.clear_delay();
  for (TaskId dependency : std::exchange(*spec.mutable_after(), {})) {
    if (std::any_of(wave_.begin(), wave_.end(),
                    [&](const Original& other) { return other.id == dependency; })) {
      return false;
    }
    while (const TaskId renewed = renewal_of(dependency)) dependency = renewed;
    // If the task ever started, a dependency that has left the history had succeeded.
    if (task.progress().attempts().empty() || engine_.find(dependency)) spec.add_after(dependency);
  }
  return true;
}

void Renewer::record(const Receipt& receipt) {
  const TaskId original = wave_[receipt.index].id;
  v1::Renewal& answer = add_answer(original);
  if (receipt.error) {
    *answer.mutable_error() = *receipt.error;
  } else {
    answer.set_id(renewals_[original] = receipt.task.id());
  }
}

v1::Renewal& Renewer::add_answer(TaskId id) {
  v1::Renewal& answer = *response_.add_renewals();
  answer.set_retry_of(id);
  return answer;
}

}  // namespace poold::task
