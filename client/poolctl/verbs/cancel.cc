#include "poolctl/filter.h"
#include "poolctl/format.h"
#include "poolctl/print.h"
#include "poolctl/verbs.h"

namespace poold::ctl {

void add_cancel(Syntax& program) {
  Syntax verb =
      program.verb("cancel", "Cancel tasks; running ones get SIGTERM, and later SIGKILL",
                   "  poolctl cancel 12 13\n  poolctl cancel --label batch=photos --state queued");
  auto& selection = verb.hold<Selection>();
  auto& wait = verb.hold<bool>();
  selection.declare(verb, "Every unfinished task");
  verb.flag("--wait", "Return only when the running ones have stopped", wait);
  verb.action([&](Session& session) {
    const v1::CancelTasksResponse response =
        session.daemon().call(selection.request<v1::CancelTasksRequest>());
    const auto& ids = response.cancelled_task_ids();
    if (ids.empty()) require_pool_of(session, selection.filter);
    if (wait) session.daemon().wait({ids.begin(), ids.end()}, [](const v1::Task&) {});
    if (session.json) {
      print_json(response);
    } else {
      fmt::print("cancelled {}{}\n", count_of(ids.size(), "task"),
                 std::cmp_less(ids.size(), selection.ids.size())
                     ? fmt::format("; {} had ended already", selection.ids.size() - ids.size())
                     : "");
    }
    return kSuccess;
  });
}

}  // namespace poold::ctl
