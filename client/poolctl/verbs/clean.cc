#include "poolctl/filter.h"
#include "poolctl/format.h"
#include "poolctl/print.h"
#include "poolctl/verbs.h"

namespace poold::ctl {

void add_clean(Syntax& program) {
  Syntax verb = program.verb("clean", "Remove ended tasks and their output from the history",
                             "  poolctl clean --state succeeded --until 1d\n"
                             "  poolctl clean --label batch=photos\n  poolctl clean 12 13");
  auto& selection = verb.hold<Selection>();
  selection.declare(verb, "Every task that has ended");
  verb.action([&](Session& session) {
    const v1::CleanTasksResponse response =
        session.daemon().call(selection.request<v1::CleanTasksRequest>());
    if (response.removed_count() == 0) require_pool_of(session, selection.filter);
    if (session.json) {
      print_json(response);
    } else {
      fmt::print("removed {}{}\n", count_of(response.removed_count(), "task"),
                 response.kept_count() > 0
                     ? fmt::format("; kept {} still in use", response.kept_count())
                     : "");
    }
    return kSuccess;
  });
}

}  // namespace poold::ctl
