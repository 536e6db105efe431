#pragma once

#include <memory>

#include "model/caller.h"
#include "model/task_facts.h"

namespace poold::model {

// Tests tasks against a v1::TaskFilter, but for its `search`, which service::Matcher adds. Not
// thread-safe.
class Filter {
 public:
  // Throws a Refusal if the filter is not valid, or not for this caller.
  Filter(v1::TaskFilter filter, const Caller& caller);

  bool matches(const TaskFacts& task);

 private:
  bool matches(const Spec::Shared& shared) const;
  bool has_reason(std::string_view reason) const;
  bool has_labels(const Spec::Shared& shared) const;

  v1::TaskFilter filter_;
  WallTime since_ = 0;
  WallTime until_ = 0;
  // Neighbouring tasks mostly share their labels, which are then parsed once.
  std::shared_ptr<const Spec::Shared> latest_;
  bool latest_matches_ = false;
};

// A valid filter's span of time, which includes the first of these and not the second.
WallTime since_of(const v1::TaskFilter& filter);
WallTime until_of(const v1::TaskFilter& filter);

}  // namespace poold::model
