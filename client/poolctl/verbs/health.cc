#include "poolctl/format.h"
#include "poolctl/print.h"
#include "poolctl/verbs.h"

namespace poold::ctl {
namespace {

void print(const v1::GetHealthResponse& health) {
  Table table;
  table.add({"status", health.status() + (health.reason().empty() ? "" : ": " + health.reason())});
  table.add({"version", health.version()});
  table.add({"processes", fmt::format("keeper {}, server {} since {}", health.keeper_pid(),
                                      health.server_pid(), describe_time(health.start_time()))});
  table.add({"listening", fmt::format("{}", fmt::join(health.listen(), " "))});
  if (!health.store().empty()) table.add({"store", health.store()});
  if (!health.leader().empty())
    table.add({"leader", health.leader() + (health.standby() ? "" : " (this server)")});
  if (!health.http_listen().empty()) table.add({"http", health.http_listen()});
  if (!health.metrics_listen().empty())
    table.add({"metrics", "http://" + health.metrics_listen() + "/metrics"});
  table.add({"handlers", fmt::format("{}", fmt::join(health.handlers(), " "))});
  table.add({"kills by", health.cgroups() ? "cgroup" : "process group"});
  table.add({"memory limits", health.memory_limits() ? "available" : "not available"});
  table.add({"load", count_of(health.unfinished_task_count(), "unfinished task") + ", " +
                         count_of(health.open_call_count(), "open call")});
  for (const std::string& warning : health.warnings()) table.add({"warning", warning});
  table.flush();
}

}  // namespace

void add_health(Syntax& program) {
  program.verb("health", "Say whether the daemon is serving; exit 0 if it is", "  poolctl health")
      .action([](Session& session) {
        const v1::GetHealthResponse health = session.daemon().call(v1::GetHealthRequest());
        session.json ? print_json(health) : print(health);
        return health.status() == "SERVING" ? kSuccess : kFailure;
      });
}

}  // namespace poold::ctl
