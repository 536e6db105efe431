#include "service/retry.h"

#include "model/refusal.h"
#include "model/spec_edit.h"
#include "service/driver.h"

namespace poold::service {
namespace {

constexpr std::size_t kTasksPerSlice = 500;
constexpr std::size_t kBytesPerSlice = 4 << 20;

}  // namespace

Retry::Retry(Parts parts, const Caller& caller, const v1::RetryTasksRequest& request,
             engine::RightsCheck check_rights, MailboxPtr mailbox)
    : parts_(parts),
      caller_(caller),
      edit_(request.edit()),
      check_rights_(std::move(check_rights)),
      mailbox_(std::move(mailbox)) {
  select(request);
  add_cancelled_dependents();
}

Retry::~Retry() {
  if (latest_) parts_.submissions.abandon(*latest_);
}

void Retry::select(const v1::RetryTasksRequest& request) {
  for (const TaskId id : request.ids()) {
    if (!is_final(parts_.tasks.require_own(caller_, id).state())) {
      model::refuse(v1::ERROR_REASON_WRONG_STATE, "task {} has not ended", id);
    }
    named_.insert(id);
  }
  selected_ = to_do_ = named_;
  if (!request.has_filter()) return;
  v1::TaskFilter filter = request.filter();
  for (int state = v1::TASK_STATE_FAILED;
       request.filter().states().empty() && state <= v1::TaskState_MAX; ++state) {
    filter.add_states(static_cast<v1::TaskState>(state));
  }
  Matcher matcher = parts_.tasks.matcher(caller_, filter);
  store::Range range{.limit = kTasksPerSlice};
  do {
    range.after = parts_.tasks.scan(matcher, range, [&](const Snapshot& task) {
      if (!is_final(task.state()) ||
          !caller_.controls(task.spec().owner().id, task.spec().pool())) {
        return true;
      }
      selected_.insert(task.id());
      if (renewal_of(task.id()) == 0) to_do_.insert(task.id());
      return true;
    });
  } while (range.after != 0);
}

void Retry::add_cancelled_dependents() {
  std::multimap<TaskId, TaskId> not_durable;
  parts_.driver.inspect([&](const engine::State& state) {
    for (const engine::History::Entry& entry : state.history.entries) {
      if (const TaskId cause = entry.task->progress().cancelled_by)
        not_durable.emplace(cause, entry.id);
    }
  });
  // Each with the selected task that it goes back to. The loop reaches what it inserts, as
  // dependents come later.
  std::map<TaskId, TaskId> causes;
  for (const TaskId id : selected_) causes.emplace_hint(causes.end(), id, id);
  for (const auto& [cause, root] : causes) {
    std::vector<TaskId> dependents = parts_.store.cancelled_by(cause);
    const auto [first, last] = not_durable.equal_range(cause);
    for (auto entry = first; entry != last; ++entry) dependents.push_back(entry->second);
    for (const TaskId id : dependents) {
      causes.emplace(id, root);
      if (renewal_of(id) != 0) continue;
      to_do_.insert(id);
      resumed_.insert(root);
    }
  }
}

// A claim is let go only after the store has its task, so memory is asked first.
TaskId Retry::renewal_of(TaskId id) const {
  if (const auto own = renewals_.find(id); own != renewals_.end()) return own->second;
  const TaskId claimed = parts_.driver.read([id](const engine::State& state) {
    return state.claims.task_for(engine::ClaimKey::renewal_of(id));
  });
  return std::max(claimed, parts_.store.latest_retry_of(id));
}

TaskId Retry::latest_renewal_of(TaskId id) const {
  while (const TaskId renewed = renewal_of(id)) id = renewed;
  return id;
}

void Retry::submit_some() {
  const auto settings =
      parts_.driver.read([](const engine::State& state) { return state.settings; });
  for (std::size_t bytes = 0;
       !to_do_.empty() && unanswered_ < kTasksPerSlice && bytes < kBytesPerSlice;) {
    const TaskId id = to_do_.extract(to_do_.begin()).value();
    try {
      bytes += submit_renewal(id, *settings);
    } catch (const model::Refusal& refusal) {
      *add_answer(id).mutable_error() = refusal.error();
      continue;
    }
    if (!latest_->is_decided) return;  // It waits for room.
    // Its dependents can name it before it is stored, since they will be stored no earlier.
    if (latest_->last_id != 0) renewals_[id] = latest_->last_id;
  }
}

std::size_t Retry::submit_renewal(TaskId id, const config::Settings& settings) {
  const Snapshot task = parts_.tasks.require_own(caller_, id);
  v1::TaskSpec spec;
  renew_spec(task, spec);
  latest_ = std::make_shared<Submission>();
  latest_->mailbox = mailbox_;
  latest_->first_index = id;
  latest_->wait_for_room = true;
  engine::Draft& draft =
      parts_.submissions.add(*latest_, caller_, settings, spec, &task.spec().owner());
  if (draft.task) {
    draft.task->mutable_progress().retry_of = id;
    draft.is_wanted_again = named_.contains(id) && !resumed_.contains(id);
  }
  ++unanswered_;
  if (!parts_.submissions.try_submit(latest_)) {
    parts_.submissions.look_up(*latest_, caller_);
    parts_.submissions.submit(latest_);
  }
  return task.spec().size();
}

void Retry::renew_spec(const Snapshot& task, v1::TaskSpec& spec) const {
  task.spec().unpack(spec);
  spec.clear_request_id();
  spec.clear_delay();
  spec.clear_not_before();
  spec.set_hold(task.progress().is_held);  // Nobody has released a dependent by retrying another.
  if (selected_.contains(task.id())) {
    model::apply_edit(edit_, spec);
    spec.set_hold(edit_.hold());
    check_rights_(task.spec().owner(), spec);
  }
  for (TaskId& dependency : *spec.mutable_after_end()) dependency = latest_renewal_of(dependency);
  for (const TaskId original : std::exchange(*spec.mutable_after(), {})) {
    const TaskId dependency = latest_renewal_of(original);
    // If the task ever started, a dependency that has left the history had succeeded.
    if (task.progress().attempts.empty() || parts_.tasks.find(dependency))
      spec.add_after(dependency);
  }
}

void Retry::record(const engine::Receipt& receipt) {
  const TaskId original = receipt.index;
  --unanswered_;
  if (receipt.error) {
    renewals_.erase(original);
    *add_answer(original).mutable_error() = *receipt.error;
    return;
  }
  renewals_[original] = receipt.id;
  if (!receipt.is_repeat || named_.contains(original)) add_answer(original).set_id(receipt.id);
}

v1::Renewal& Retry::add_answer(TaskId id) {
  v1::Renewal& answer = *response_.add_renewals();
  answer.set_retry_of(id);
  return answer;
}

}  // namespace poold::service
