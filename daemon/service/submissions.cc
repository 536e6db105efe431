#include "service/submissions.h"

#include "engine/admission.h"
#include "model/refusal.h"
#include "model/rights.h"
#include "model/spec_check.h"
#include "service/driver.h"

namespace poold::service {
namespace {

using engine::Draft;

}  // namespace

Draft& Submissions::add(Submission& submission, const Caller& caller,
                        const config::Settings& settings, v1::TaskSpec& spec,
                        const model::Owner* owner) const {
  const std::string& handler = spec.call().handler();
  const bool leaves_pool_to_handler =
      spec.pool().empty() && !handler.empty() && !config::is_built_in(handler);
  if (spec.pool().empty()) spec.set_pool(config::default_pool_for(settings, handler));
  try {
    model::check_permission(caller, spec);
    model::check_spec(spec, settings.limits);
    if (owner != nullptr ? owner->uid : caller.uid)
      model::check_open_to_users(settings.users, spec);
    if (spec.has_command() && !settings.node.no_work) node_.check(spec.command());
  } catch (const model::Refusal& refusal) {
    return submission.drafts.emplace_back(
        Draft{.error = std::make_shared<v1::Error>(refusal.error())});
  }
  Draft& draft = submission.add(spec, owner != nullptr ? *owner : model::owner_for(caller, spec));
  draft.leaves_pool_to_handler = leaves_pool_to_handler;
  return draft;
}

bool Submissions::may_be_stored(const Draft& draft) const {
  const model::Spec& spec = draft.task->spec();
  return draft.task->progress().retry_of != 0 ||
         (!spec.request_id().empty() &&
          store_.may_have_request(spec.owner().id, spec.request_id()));
}

bool Submissions::try_submit(const SubmissionPtr& submission) {
  const auto needs_store = [this](const Draft& draft) {
    return !draft.after.empty() || (draft.claim != nullptr && may_be_stored(draft));
  };
  bool is_submitted = false;
  driver_.add_work([&](engine::State& state) {
    engine::claim_drafts(state, *submission);
    is_submitted = std::ranges::none_of(submission->drafts, needs_store);
    if (is_submitted) engine::submit(state, submission);
  });
  return is_submitted;
}

void Submissions::look_up(Submission& submission, const Caller& caller) {
  for (Draft& draft : submission.drafts) {
    try {
      if (draft.claim != nullptr && !draft.is_wanted_again && may_be_stored(draft)) {
        const model::Spec& spec = draft.task->spec();
        const TaskId original = draft.task->progress().retry_of;
        const TaskId id = original != 0 ? store_.latest_retry_of(original)
                                        : store_.task_for_request(spec.owner().id,
                                                                  std::string(spec.request_id()));
        if (id != 0) draft.original = tasks_.find(id).live();
      }
      if (!draft.original) draft.unmet = unmet_dependencies(caller, draft);
    } catch (const model::Refusal& refusal) {
      draft.error = std::make_shared<v1::Error>(refusal.error());
    }
  }
}

std::vector<engine::TaskPtr> Submissions::unmet_dependencies(const Caller& caller,
                                                             const Draft& draft) {
  std::vector<engine::TaskPtr> unmet;
  bool is_doomed = false;
  for (const TaskId id : std::span(draft.after).first(draft.must_succeed)) {
    const Snapshot task = tasks_.require_own(caller, id);
    const bool has_succeeded = task.state() == v1::TASK_STATE_SUCCEEDED;
    // Ended tasks can be large, so as few as possible are held.
    if (task.live()->durable && (has_succeeded || is_doomed)) continue;
    is_doomed |= is_final(task.state()) && !has_succeeded;
    unmet.push_back(task.live());
  }
  for (const TaskId id : std::span(draft.after).subspan(draft.must_succeed)) {
    const bool was_given_out =
        driver_.read([id](const engine::State& state) { return id > 0 && id < state.next_id; });
    const Snapshot task = was_given_out ? tasks_.find(id) : tasks_.require_own(caller, id);
    if (!task) continue;  // It has ended, and left the history.
    caller.require_control(id, task.spec().owner().id, task.spec().pool());
    if (!is_final(task.state())) unmet.push_back(task.live());
  }
  return unmet;
}

void Submissions::submit(const SubmissionPtr& submission) {
  driver_.change([&](engine::State& state) { engine::submit(state, submission); });
}

void Submissions::abandon(Submission& submission) {
  if (submission.is_decided) return;
  driver_.change([&](engine::State& state) { engine::abandon(state, submission); });
}

}  // namespace poold::service
