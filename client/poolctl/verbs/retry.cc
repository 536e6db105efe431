#include "common/text.h"
#include "poolctl/edit_options.h"
#include "poolctl/print.h"
#include "poolctl/verbs.h"

namespace poold::ctl {
namespace {

// An attempt with no retry to follow it outlasts its node's lease.
void warn_of_lost_nodes(Session& session, const v1::RetryTasksResponse& response) try {
  std::vector<std::uint64_t> retried;
  for (const v1::Renewal& renewal : response.renewals()) {
    if (!renewal.has_error()) retried.push_back(renewal.retry_of());
  }
  if (retried.empty()) return;
  // They have all ended, so this only fetches them.
  session.daemon().wait(retried, [](const v1::Task& task) {
    if (task.reason().starts_with(
            fmt::format("interrupted because node {} was lost", task.node()))) {
      warn(
          "task {} may still be running on node {}, which was lost; it is stopped if the node "
          "comes back",
          task.id(), printable(task.node()));
    }
  });
} catch (const client::Error& error) {
  // The retries have been made, so the verb has not failed.
  warn("cannot tell whether a lost node is still running any of them: {}", printable(error.what()));
}

// A cancelled task is renewed all the same if that was because of one of these.
void select_failures(Selection& selection) {
  if (!selection.ids.empty() || !selection.filter.states().empty())
    throw std::invalid_argument("--failed selects by state, so give neither ids nor --state");
  for (const auto state : {v1::TASK_STATE_FAILED, v1::TASK_STATE_TIMED_OUT,
                           v1::TASK_STATE_DISCARDED, v1::TASK_STATE_INTERRUPTED}) {
    selection.filter.add_states(state);
  }
}

}  // namespace

void add_retry(Syntax& program) {
  Syntax verb = program.verb(
      "retry",
      "Submit ended tasks anew, with the dependents that they cancelled; prints the new ids",
      "  poolctl retry 12\n  poolctl retry --label batch=photos    # those that did not succeed\n"
      "  poolctl retry --failed --pool night --timeout 2h");
  auto& options = verb.hold<EditOptions>();
  auto& only_failures = verb.hold<bool>();
  verb.flag("--failed", "Every task that did not succeed, but for those cancelled on purpose",
            only_failures);
  options.declare(verb, "Every task that did not succeed and has not been retried");
  verb.action([&](Session& session) {
    if (only_failures) select_failures(options.selection);
    const v1::RetryTasksResponse response =
        session.daemon().call(options.request<v1::RetryTasksRequest>());
    if (response.renewals().empty()) require_pool_of(session, options.selection.filter);
    if (session.json) print_json(response);
    int status = kSuccess;
    for (const v1::Renewal& renewal : response.renewals()) {
      if (renewal.has_error()) {
        status = report_refusal(renewal.retry_of(), "retried", renewal.error());
      } else if (!session.json) {
        fmt::print("{}\n", renewal.id());
      }
    }
    if (response.renewals().empty()) warn("no task was to be retried");
    warn_of_lost_nodes(session, response);
    return status;
  });
}

}  // namespace poold::ctl
