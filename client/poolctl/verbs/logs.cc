#include "common/units.h"
#include "poolctl/format.h"
#include "poolctl/task_output.h"
#include "poolctl/verbs.h"

namespace poold::ctl {

void add_logs(Syntax& program) {
  Syntax verb = program.verb("logs", "Print a task's output, and a handler's result",
                             "  poolctl logs 12 > out.txt\n  poolctl logs 12 -f --tail 20");
  auto& request = verb.hold<v1::ReadOutputRequest>();
  verb.argument("ID", "The task", Syntax::Count::kOne,
                [&](const std::string& id) { request.set_id(parse_id(id)); });
  verb.flag("-f,--follow", "Go on until the task has ended", [&] { request.set_follow(true); });
  verb.option("--tail", "N", "Start with the last N lines",
              [&](const std::string& text) { request.set_tail_lines(parse_count(text)); });
  verb.option("--attempt", "N", "Of this attempt (default: the latest)",
              [&](const std::string& text) { request.set_attempt(parse_count(text)); });
  verb.action([&](Session& session) {
    const std::optional<v1::TaskResult> end = relay_output(session, request).result;
    // Output that was cut short looks like any other.
    if (request.follow() && end &&
        (end->state() == v1::TASK_STATE_INTERRUPTED || end->state() == v1::TASK_STATE_CANCELLED ||
         end->state() == v1::TASK_STATE_TIMED_OUT)) {
      warn("task {} {}", end->id(), describe_end(end->state(), end->reason()));
    }
    return kSuccess;
  });
}

}  // namespace poold::ctl
