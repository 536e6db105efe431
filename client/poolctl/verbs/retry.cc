#include "poolctl/filter.h"
#include "poolctl/verbs.h"

namespace poold::ctl {

void add_retry(Syntax& program) {
  Syntax verb = program.verb(
      "retry",
      "Submit ended tasks anew, with the dependents that they cancelled; prints the new ids",
      "  poolctl retry 12\n  poolctl retry --label batch=photos    # those that did not succeed");
  auto& selection = verb.hold<Selection>();
  selection.declare(verb, "Every task that did not succeed and has not been retried");
  verb.action([&](Session& session) {
    const v1::RetryTasksResponse response =
        session.daemon().call(selection.request<v1::RetryTasksRequest>());
    if (response.renewals().empty()) require_pool_of(session, selection.filter);
    if (session.json) print_json(response);
    int status = kSuccess;
    for (const v1::Renewal& renewal : response.renewals()) {
      if (renewal.has_error()) {
        v1::Error error = renewal.error();
        error.set_message(
            fmt::format("task {} was not retried: {}", renewal.retry_of(), error.message()));
        status = report(client::Error(error));
      } else if (!session.json) {
        fmt::print("{}\n", renewal.id());
      }
    }
    if (response.renewals().empty()) warn("no task was to be retried");
    return status;
  });
}

}  // namespace poold::ctl
