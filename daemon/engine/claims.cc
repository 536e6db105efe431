#include "engine/claims.h"

namespace poold::engine {

std::optional<ClaimKey> ClaimKey::of(const Task& task) {
  if (!task.spec().request_id().empty())
    return ClaimKey{task.spec().owner().id, task.spec().request_id()};
  const TaskId original = task.progress().retry_of;
  return original != 0 ? std::optional(renewal_of(original)) : std::nullopt;
}

Claim* Claims::acquire(const TaskPtr& task) {
  const std::optional<ClaimKey> key = ClaimKey::of(*task);
  if (!key) return nullptr;
  std::unique_ptr<Claim>& claim = claims_[*key];
  if (!claim) claim = std::make_unique<Claim>(Claim{task});
  ++claim->holders;
  return claim.get();
}

void Claims::release(Claim* claim) {
  if (claim != nullptr && --claim->holders == 0)
    claims_.erase(claims_.find(*ClaimKey::of(*claim->first)));
}

TaskId Claims::task_for(const ClaimKey& key) const {
  const auto found = claims_.find(key);
  if (found == claims_.end()) return 0;
  const TaskPtr& task = found->second->task;
  return task && !task->withdrawn ? task->id : 0;
}

}  // namespace poold::engine
