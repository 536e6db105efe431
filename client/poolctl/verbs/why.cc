#include "poolctl/arguments.h"
#include "poolctl/print.h"
#include "poolctl/verbs.h"

namespace poold::ctl {

void add_why(Syntax& program) {
  Syntax verb = program.verb("why", "Say what a task is waiting for", "  poolctl why 12");
  auto& request = verb.hold<v1::ExplainTaskRequest>();
  verb.argument("ID", "The task", Syntax::Count::kOne,
                [&](const std::string& text) { request.set_id(parse_id(text)); });
  verb.action([&](Session& session) {
    const v1::ExplainTaskResponse response = session.daemon().call(request);
    session.json ? print_json(response) : fmt::print("{}\n", printable(response.explanation()));
    return kSuccess;
  });
}

}  // namespace poold::ctl
