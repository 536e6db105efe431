#pragma once

#include <cstdint>
#include <vector>

#include "poolctl/syntax.h"
#include "poold/v1/task.pb.h"

namespace poold::ctl {

// Adds --pool, --state, --label, --name, --owner, --handler, --reason, --node, --since, --until and
// --search.
void declare_filter(Syntax& syntax, v1::TaskFilter& filter);

// Whether it picks out tasks for what they are, and not only for their pool, state or time.
bool names_tasks(const v1::TaskFilter& filter);

// For a filter that matched nothing: throws client::Error if that is because of a mistyped pool.
void require_pool_of(Session& session, const v1::TaskFilter& filter);

// Tasks named by their ids, by a filter, or by --all.
struct Selection {
  void declare(Syntax& syntax, const std::string& help_for_all);
  // Throws std::invalid_argument unless it is one way or the other.
  void check() const;

  template <class Request>
  Request request() const {
    check();
    Request made;
    made.mutable_ids()->Add(ids.begin(), ids.end());
    if (ids.empty()) *made.mutable_filter() = filter;
    return made;
  }

  std::vector<std::uint64_t> ids;
  v1::TaskFilter filter;
  bool all = false;
};

}  // namespace poold::ctl
