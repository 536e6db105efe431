#include <thread>

#include "poolctl/verbs.h"

namespace poold::ctl {

void add_restart(Syntax& program) {
  program
      .verb("restart", "Replace the server with the binary now on disk; commands keep running",
            "  poolctl restart")
      .action([](Session& session) {
        const int leaving = session.daemon().call(v1::RestartRequest()).server_pid();
        v1::GetHealthResponse health;
        while ((health = session.daemon().call(v1::GetHealthRequest())).server_pid() == leaving) {
          std::this_thread::sleep_for(std::chrono::milliseconds(10));
        }
        session.json
            ? print_json(health)
            : fmt::print("restarted; the server is version {}\n", printable(health.version()));
        for (const std::string& warning : health.warnings()) warn("{}", warning);
        return kSuccess;
      });
}

}  // namespace poold::ctl
