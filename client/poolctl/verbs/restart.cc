#include <thread>
#include <utility>

#include "poolctl/print.h"
#include "poolctl/verbs.h"

namespace poold::ctl {
namespace {

using namespace std::chrono_literals;

// There is no time limit, as the old server lets every call of a warm worker end first.
v1::GetHealthResponse await_next_server(client::Client& daemon, int leaving) {
  const auto explain_at = std::chrono::steady_clock::now() + 1s;
  for (bool has_explained = false;; std::this_thread::sleep_for(has_explained ? 100ms : 10ms)) {
    v1::GetHealthResponse health = daemon.call(v1::GetHealthRequest());
    if (health.server_pid() != leaving) return health;
    if (std::chrono::steady_clock::now() > explain_at && !std::exchange(has_explained, true)) {
      warn("waiting for calls in flight to end; 'poolctl list --state running' shows them");
    }
  }
}

}  // namespace

void add_restart(Syntax& program) {
  program
      .verb("restart", "Replace the server with the binary now on disk; commands keep running",
            "  poolctl restart")
      .action([](Session& session) {
        const int leaving = session.daemon().call(v1::RestartRequest()).server_pid();
        const v1::GetHealthResponse health = await_next_server(session.daemon(), leaving);
        session.json
            ? print_json(health)
            : fmt::print("restarted; the server is version {}\n", printable(health.version()));
        for (const std::string& warning : health.warnings()) warn("{}", warning);
        return kSuccess;
      });
}

}  // namespace poold::ctl
