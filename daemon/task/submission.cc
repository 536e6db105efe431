#include "task/submission.h"

#include "task/engine.h"
#include "task/listing.h"
#include "task/refusal.h"

namespace poold::task {
namespace {

void check_permission(const Caller& caller, const v1::TaskSpec& spec) {
  caller.require_pool(spec.pool());
  if (spec.has_command() && !caller.is_admin() && !caller.token.allow_commands()) {
    refuse(v1::ERROR_REASON_NOT_PERMITTED,
           "the token {} may only call handlers; commands need one made with --allow-commands",
           caller.token.name());
  }
}

TaskPtr make_task(const Caller& caller, v1::TaskSpec& spec) {
  auto task = std::make_shared<Task>(PackedSpec::take(spec));
  task->owner = caller.owner;
  task->priority = spec.priority();
  if (caller.owner != 0) task->mutable_progress().set_owner_name(caller.token.name());
  if (spec.has_command() && !caller.is_admin()) task->mutable_progress().set_untrusted(true);
  return task;
}

std::vector<TaskPtr> find_dependencies(Engine& engine, const Caller& caller,
                                       const v1::TaskSpec& spec) {
  std::vector<TaskPtr> unmet;
  bool is_doomed = false;
  for (const TaskId id : spec.after()) {
    TaskPtr task = require_own_task(engine, caller, id);
    const v1::TaskState state = engine.snapshot(task).state();
    // Ended tasks can be large, so as few as possible are held.
    if (task->durable && (state == v1::TASK_STATE_SUCCEEDED || is_doomed)) continue;
    is_doomed |= is_final(state) && state != v1::TASK_STATE_SUCCEEDED;
    unmet.push_back(std::move(task));
  }
  return unmet;
}

template <class Step>
void for_each_draft(Submission& submission, Step step) {
  for (int i = 0; i < submission.specs.size(); ++i) {
    Draft& draft = submission.drafts[i];
    try {
      if (!draft.error) step(draft, submission.specs[i]);
    } catch (const Refusal& refusal) {
      draft.error = std::make_shared<v1::Error>(refusal.error());
    }
  }
}

}  // namespace

void Submission::prepare(const Setup& setup) {
  drafts.resize(specs.size());
  for_each_draft(*this, [&](Draft& draft, v1::TaskSpec& spec) {
    if (spec.pool().empty()) spec.set_pool(config::kDefaultPool);
    check_permission(*caller, spec);
    check_spec(spec, setup.settings.limits);
    draft.task = make_task(*caller, spec);
    bytes += draft.task->spec.size();
  });
}

bool Submission::refers_to_tasks() const {
  return std::any_of(specs.begin(), specs.end(), [](const v1::TaskSpec& spec) {
    return !spec.request_id().empty() || !spec.after().empty();
  });
}

void Submission::look_up(Engine& engine) {
  for_each_draft(*this, [&](Draft& draft, const v1::TaskSpec& spec) {
    if (!spec.request_id().empty()) {
      draft.claim = engine.request_ids.claim(caller->owner, spec.request_id());
      if (const TaskId id = engine.store.task_for_request(caller->owner, spec.request_id())) {
        draft.original = engine.find(id);
      }
    }
    if (!draft.original) draft.dependencies = find_dependencies(engine, *caller, spec);
  });
}

}  // namespace poold::task
