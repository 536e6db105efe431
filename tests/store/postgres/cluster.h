#pragma once

#include <sys/types.h>

#include <vector>

#include "scratch_folder.h"
#include "store/postgres/database.h"

namespace poold::store::test {

// A PostgreSQL server of the test's own, in a scratch folder, on a Unix socket there. If the test
// is root, it runs as nobody. For the main thread, with which it dies. Throws if a step fails.
class Cluster {
 public:
  // The one that most tests use. It is started at first use.
  static Cluster& shared();

  Cluster();
  struct StandbyOf {
    const Cluster& primary;
  };
  explicit Cluster(StandbyOf source);
  ~Cluster();

  void start();
  // As in a crash: the next start recovers from the log.
  void crash();
  void promote();

  const std::filesystem::path& folder() const { return folder_.path; }
  std::filesystem::path socket() const { return folder() / ".s.PGSQL.5432"; }
  postgres::Database database() const;

 private:
  pid_t spawn(std::vector<std::string> command) const;
  void run(std::vector<std::string> command) const;
  std::string data() const { return folder() / "data"; }
  void await_ready() const;

  testing::ScratchFolder folder_;
  pid_t server_ = 0;
};

// `hosts` are folders with sockets, separated by commas.
std::string url_of(const std::string& hosts, const std::string& user = "admin");

}  // namespace poold::store::test
