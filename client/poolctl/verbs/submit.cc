#include "poolctl/print.h"
#include "poolctl/task_options.h"
#include "poolctl/verbs.h"

namespace poold::ctl {

void add_submit(Syntax& program) {
  Syntax verb =
      program.verb("submit", "Submit a task and print its id",
                   "  poolctl submit -- make -j4 test\n"
                   "  poolctl submit --after 12 --retries 3 --shell './deploy.sh > deploy.log'\n"
                   "  poolctl submit --handler thumbnail --payload-file cat.jpg");
  auto& options = verb.hold<TaskOptions>();
  options.declare(verb);
  options.declare_payload(verb);
  verb.action([&](Session& session) {
    v1::SubmitTaskRequest request;
    *request.mutable_spec() = options.spec(session);
    request.set_wait_for_room(options.waits_for_room());
    std::string warning;
    const v1::Task task = session.daemon().submit(std::move(request), &warning);
    session.json ? print_json(task) : fmt::print("{}\n", task.id());
    if (!warning.empty()) warn("{}", warning);
    if (task.state() == v1::TASK_STATE_DISCARDED || task.state() == v1::TASK_STATE_CANCELLED) {
      warn("task {} will not run: {}", task.id(), task.reason());
    }
    return kSuccess;
  });
}

}  // namespace poold::ctl
