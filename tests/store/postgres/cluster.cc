#include "cluster.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>
#include <thread>

#include "common/posix.h"
#include "eventually.h"

namespace poold::store::test {
namespace {

namespace fs = std::filesystem;

constexpr uid_t kNobody = 65534;

// What ./dev test has unpacked, or else what is installed.
fs::path find_root() {
  fs::path unpacked = POOLD_UNPACKED_POSTGRES;
  if (!fs::exists(unpacked)) return "/";
  if (geteuid() != 0) return unpacked;
  // The user nobody may be unable to reach root's checkout.
  static const testing::ScratchFolder kCopy;
  fs::copy(unpacked, kCopy.path, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  check(chown(kCopy.path.c_str(), kNobody, kNobody), "chown");
  return kCopy.path;
}

fs::path find_programs() {
  fs::path newest;
  std::error_code missing;
  for (const auto& version : fs::directory_iterator(find_root() / "usr/lib/postgresql", missing)) {
    const fs::path folder = version.path() / "bin";
    if (fs::exists(folder / "postgres")) newest = std::max(newest, folder);
  }
  if (newest.empty())
    throw std::runtime_error("PostgreSQL's server is missing; ./dev test fetches it");
  return newest;
}

const fs::path& programs() {
  static const fs::path kFolder = find_programs();
  return kFolder;
}

}  // namespace

std::string url_of(const std::string& hosts, const std::string& user) {
  return "postgresql://" + user + "@/postgres?port=5432&host=" + hosts;
}

Cluster& Cluster::shared() {
  static Cluster cluster;
  return cluster;
}

Cluster::Cluster() {
  run({"initdb", "-D", data(), "--username=admin", "--auth=trust", "--no-sync", "--no-locale",
       "--encoding=UTF8"});
  std::ofstream(data() + "/pg_hba.conf") << "local all admin trust\n"
                                            "local replication admin trust\n"
                                            "local all all scram-sha-256\n";
  start();
}

Cluster::Cluster(StandbyOf source) {
  run({"pg_basebackup", "-D", data(), "-d", url_of(source.primary.folder()), "--checkpoint=fast",
       "--no-sync", "--no-manifest", "--write-recovery-conf"});
  start();
}

Cluster::~Cluster() { crash(); }

postgres::Database Cluster::database() const {
  return postgres::Database(url_of(folder()), std::chrono::seconds(60));
}

void Cluster::start() {
  // Only a power cut would tell the difference, and recovery would sync every file first.
  const std::string fsync = environment_or("POOLD_POSTGRES_FSYNC", "off");
  server_ = spawn({"postgres", "-D", data(), "-k", folder(), "-p", "5432", "-c",
                   "listen_addresses=", "-c", "fsync=" + fsync, "-c",
                   "wal_retrieve_retry_interval=20ms"});
  await_ready();
}

void Cluster::crash() {
  if (server_ == 0) return;
  kill(server_, SIGQUIT);
  waitpid(std::exchange(server_, 0), nullptr, 0);
}

void Cluster::promote() { run({"pg_ctl", "promote", "-D", data()}); }

void Cluster::await_ready() const {
  const bool has_started = testing::eventually([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    const std::string lines = try_read_file(data() + "/postmaster.pid").value_or("");
    return lines.starts_with(std::to_string(server_) + "\n") &&
           lines.find("\nready") != std::string::npos;
  });
  if (!has_started) throw std::runtime_error("no server: " + read_file(folder() / "log"));
}

pid_t Cluster::spawn(std::vector<std::string> command) const {
  command[0] = programs() / command[0];
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  const bool is_root = geteuid() == 0;
  if (is_root) check(chown(folder().c_str(), kNobody, kNobody), "chown");
  const Fd log = open_file(folder() / "log", O_WRONLY | O_CREAT | O_APPEND);
  const pid_t child = check(fork(), "fork");
  if (child != 0) return child;
  if (is_root && (setgroups(0, nullptr) != 0 || setgid(kNobody) != 0 || setuid(kNobody) != 0)) {
    _exit(126);
  }
  prctl(PR_SET_PDEATHSIG, SIGQUIT);
  dup2(log.get(), STDOUT_FILENO);
  dup2(log.get(), STDERR_FILENO);
  std::array<char*, 1> no_variables = {};
  if (chdir(folder().c_str()) == 0) execve(arguments[0], arguments.data(), no_variables.data());
  _exit(127);
}

void Cluster::run(std::vector<std::string> command) const {
  int status = 0;
  check(waitpid(spawn(std::move(command)), &status, 0), "waitpid");
  if (status != 0) throw std::runtime_error("a command failed: " + read_file(folder() / "log"));
}

}  // namespace poold::store::test
