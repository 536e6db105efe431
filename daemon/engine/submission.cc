#include "engine/submission.h"

namespace poold::engine {

Draft& Submission::add(v1::TaskSpec& spec, const model::Owner& owner) {
  Draft& draft = drafts.emplace_back();
  draft.delay = to_duration(spec.delay());
  draft.after.assign(spec.after().begin(), spec.after().end());
  if (!spec.request_id().empty()) draft.claim_key = request_key(owner.id, spec.request_id());
  draft.task = make_task(spec, owner);
  bytes += draft.task->spec.size();
  return draft;
}

}  // namespace poold::engine
