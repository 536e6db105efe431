// edit, hold and release, which are one call of the daemon.

#include "poolctl/edit_options.h"
#include "poolctl/format.h"
#include "poolctl/print.h"
#include "poolctl/verbs.h"

namespace poold::ctl {
namespace {

// `done` is "edited", "held" or "released".
int send_edit(Session& session, const v1::EditTasksRequest& request, std::string_view done) {
  const v1::EditTasksResponse response = session.daemon().call(request);
  if (response.edited_task_ids().empty()) require_pool_of(session, request.filter());
  session.json ? print_json(response)
               : fmt::print("{} {}\n", done, count_of(response.edited_task_ids_size(), "task"));
  int status = kSuccess;
  for (const v1::RefusedEdit& refused : response.refused()) {
    status = report_refusal(refused.id(), done, refused.error());
  }
  if (const std::uint64_t unnamed = response.refused_count() - response.refused_size())
    warn("nor were {} more", unnamed);
  return status;
}

void declare_hold_or_release(Syntax verb, bool holds) {
  auto& selection = verb.hold<Selection>();
  selection.declare(verb, holds ? "Every waiting or queued task" : "Every held task");
  verb.action([&selection, holds](Session& session) {
    auto request = selection.request<v1::EditTasksRequest>();
    request.mutable_edit()->set_hold(holds);
    return send_edit(session, request, holds ? "held" : "released");
  });
}

}  // namespace

void add_edit(Syntax& program) {
  Syntax verb = program.verb("edit", "Change tasks that are waiting or queued",
                             "  poolctl edit 12 --priority 10\n"
                             "  poolctl edit 12 13 --pool big --timeout 2h\n"
                             "  poolctl edit --label batch=photos --set-pool night --at 23:00");
  auto& options = verb.hold<EditOptions>();
  options.declare(verb, "Every waiting or queued task");
  verb.action([&](Session& session) {
    const auto request = options.request<v1::EditTasksRequest>();
    if (!request.has_edit()) {
      throw std::invalid_argument(
          "say what to change; without ids, --pool, --name and --label select tasks, and "
          "--set-pool, --set-name and --set-label change them");
    }
    return send_edit(session, request, "edited");
  });
}

void add_hold(Syntax& program) {
  declare_hold_or_release(program.verb("hold", "Keep tasks from starting until they are released",
                                       "  poolctl hold 12 13\n  poolctl hold --label batch=photos"),
                          /*holds=*/true);
}

void add_release(Syntax& program) {
  declare_hold_or_release(program.verb("release", "Let held tasks start",
                                       "  poolctl release 12 13\n  poolctl release --all"),
                          /*holds=*/false);
}

}  // namespace poold::ctl
