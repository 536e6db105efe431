#include "engine/submission.h"

namespace poold::engine {

Draft& Submission::add(v1::TaskSpec& spec, const model::Owner& owner) {
  Draft& draft = drafts.emplace_back();
  draft.delay = to_duration(spec.delay());
  if (!spec.unique().empty()) draft.unique = spec.unique();
  if (spec.has_not_before()) draft.not_before = since_epoch(spec.not_before()).count();
  draft.after = model::dependencies_of(spec);
  draft.must_succeed = spec.after_size();
  draft.wait_for_room = wait_for_room;
  draft.wait_for_result = wait_for_result;
  draft.task = make_task(spec, owner);
  if (spec.hold()) draft.task->mutable_progress().is_held = true;
  bytes += draft.task->spec().size();
  return draft;
}

}  // namespace poold::engine
