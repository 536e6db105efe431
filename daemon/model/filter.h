#pragma once

#include <memory>

#include "model/caller.h"
#include "model/spec.h"

namespace poold::model {

// Tests tasks against a v1::TaskFilter. Not thread-safe.
class Filter {
 public:
  // Throws a Refusal if the filter is not valid, or not for this caller.
  Filter(v1::TaskFilter filter, const Caller& caller);

  bool matches(v1::TaskState state, const Spec& spec);

 private:
  bool has_labels(const Spec::Shared& shared) const;

  v1::TaskFilter filter_;
  // Neighbouring tasks mostly share their labels, which are then parsed once.
  std::shared_ptr<const Spec::Shared> latest_;
  bool latest_matches_ = false;
};

}  // namespace poold::model
