#include "poolctl/arguments.h"
#include "poolctl/format.h"
#include "poolctl/print.h"
#include "poolctl/verbs.h"

namespace poold::ctl {
namespace {

template <class Request>
void add(Syntax& program, const std::string& name, const std::string& summary) {
  Syntax verb = program.verb(
      name, summary, fmt::format("  poolctl {0} --pool builds --wait\n  poolctl {0} --exit", name));
  auto& request = verb.hold<Request>();
  verb.option("--pool", "NAME", "Only this pool", [&](const std::string& text) {
    if (text.empty()) throw std::invalid_argument("the name is empty");
    request.set_pool(utf8(text, "the name"));
  });
  verb.flag("--wait", "Return only once the pools have terminated",
            [&] { request.set_wait(true); });
  verb.flag("--exit", "End the daemon once every pool has terminated",
            [&] { request.set_exit(true); });
  verb.action([&](Session& session) {
    const auto response = session.daemon().call(request);
    if (session.json) {
      print_json(response);
      return kSuccess;
    }
    if (const auto& ids = response.cancelled_task_ids(); !ids.empty()) {
      fmt::print("cancelled {}: {}\n", count_of(ids.size(), "task"), fmt::join(ids, " "));
    }
    print_pools(response.pools());
    return kSuccess;
  });
}

}  // namespace

void add_shutdown(Syntax& program) {
  add<v1::ShutdownRequest>(program, "shutdown", "Refuse new tasks, and run the queued ones");
  add<v1::ShutdownNowRequest>(program, "shutdown-now",
                              "Refuse new tasks, cancel the queued and interrupt the running");
}

}  // namespace poold::ctl
