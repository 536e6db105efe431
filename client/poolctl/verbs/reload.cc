#include "poolctl/print.h"
#include "poolctl/verbs.h"

namespace poold::ctl {

void add_reload(Syntax& program) {
  program.verb("reload", "Apply the configuration file, whole or not at all", "  poolctl reload")
      .action([](Session& session) {
        const v1::ReloadResponse response = session.daemon().call(v1::ReloadRequest());
        for (const std::string& warning : response.warnings()) warn("{}", warning);
        if (session.json) {
          print_json(response);
          return kSuccess;
        }
        fmt::print("reloaded\n");
        for (const std::string& key : response.needs_restart())
          fmt::print("the change to {} needs a restart\n", key);
        const auto& unlisted = response.pools_not_in_file();
        for (const std::string& pool : response.differing_pools()) {
          fmt::print("pool {} {}\n", pool,
                     std::count(unlisted.begin(), unlisted.end(), pool) > 0
                         ? "is not in the file: poolctl or the API made it"
                         : "differs from the file: poolctl or the API changed it");
        }
        return kSuccess;
      });
}

}  // namespace poold::ctl
