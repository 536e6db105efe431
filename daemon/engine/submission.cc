#include "engine/submission.h"

namespace poold::engine {

Draft& Submission::add(v1::TaskSpec& spec, const model::Owner& owner) {
  Draft& draft = drafts.emplace_back();
  draft.delay = to_duration(spec.delay());
  if (!spec.unique().empty()) draft.unique = spec.unique();
  draft.after.assign(spec.after().begin(), spec.after().end());
  draft.wait_for_room = wait_for_room;
  draft.wait_for_result = wait_for_result;
  draft.task = make_task(spec, owner);
  bytes += draft.task->spec.size();
  return draft;
}

}  // namespace poold::engine
