#include "model/filter.h"

#include <algorithm>

#include "model/refusal.h"

namespace poold::model {

Filter::Filter(v1::TaskFilter filter, const Caller& caller) : filter_(std::move(filter)) {
  if (!filter_.pool().empty()) caller.require_pool(filter_.pool());
  for (const int state : filter_.states()) {
    if (state != v1::TASK_STATE_UNSPECIFIED && v1::TaskState_IsValid(state)) continue;
    refuse(v1::ERROR_REASON_INVALID_REQUEST, "{} is not a task state", state);
  }
}

bool Filter::matches(v1::TaskState state, const Spec& spec) {
  const auto& states = filter_.states();
  if (!states.empty() && std::ranges::find(states, state) == states.end()) return false;
  if (spec.shared() != latest_) {
    latest_ = spec.shared();
    latest_matches_ =
        (filter_.pool().empty() || filter_.pool() == spec.pool()) && has_labels(*latest_);
  }
  return latest_matches_;
}

bool Filter::has_labels(const Spec::Shared& shared) const {
  if (filter_.labels().empty()) return true;
  v1::TaskSpec spec;
  spec.ParseFromString(shared.surroundings);
  return std::all_of(filter_.labels().begin(), filter_.labels().end(), [&](const auto& label) {
    const auto found = spec.labels().find(label.first);
    return found != spec.labels().end() && found->second == label.second;
  });
}

}  // namespace poold::model
