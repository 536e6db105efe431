#pragma once

#include <functional>

#include "poolctl/session.h"

namespace poold::ctl {

// The tasks that a filter selects, or the first or last few of them.
struct Listing {
  // Adds the filters, --limit and --last.
  void declare(Syntax& syntax);
  // Goes through the pages. Returns how far a search looked, if there was one.
  std::optional<v1::SearchExtent> for_each(Session& session,
                                           const std::function<void(const v1::Task&)>& visit) const;

  v1::ListTasksRequest request;
  std::uint32_t limit = UINT32_MAX;
};

// On standard error.
void report_search(const v1::SearchExtent& extent);

}  // namespace poold::ctl
