// poold-server: everything but the keeper, which starts it with the arguments that it was given.

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <csignal>
#include <thread>

#include "daemon.h"
#include "import.h"
#include "keeper/channel.h"
#include "keeper/log.h"
#include "node_daemon.h"
#include "standby.h"

// A task is allocated on one thread and freed on another, at which jemalloc is twice as fast as
// glibc. With these settings it gives memory back soon after a burst, even when idle.
const char* malloc_conf =
    "narenas:2,background_thread:true,max_background_threads:1,dirty_decay_ms:1000";

namespace poold {
namespace {

keeper::Hello prepare_folders(const config::Settings& settings) {
  make_private_folders(settings.state_dir);
  keeper::Hello hello;
  hello.set_state_dir(settings.state_dir);
  hello.add_lock_files(settings.state_dir / "poold.lock");
  if (is_node(settings)) return hello;
  for (const auto& lock : rpc::prepare_socket_folders(settings)) hello.add_lock_files(lock);
  return hello;
}

// The server of a keeper that has just died may still be cleaning up.
Fd await_sole_use_of(const std::filesystem::path& state_dir) {
  const auto give_up = model::Clock::now() + std::chrono::seconds(10);
  for (; model::Clock::now() < give_up;
       std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    if (Fd lock = try_lock_file(state_dir / "server.lock")) return lock;
  }
  throw std::runtime_error("an earlier poold-server is still using " + state_dir.string());
}

// Set once, before any other thread starts.
const Startup* startup_for_failures = nullptr;

// Nothing is unwound, as the parts that did start have threads that would have to be waited for.
[[noreturn]] void fail_at_once() {
  try {
    if (std::current_exception()) throw;
  } catch (const std::exception& error) {
    startup_for_failures->fail(error.what(), 1);
  } catch (...) {
  }
  startup_for_failures->fail("the server was terminated", 1);
}

// A server that shares its store keeps one role for as long as the process lives.
[[noreturn]] void lead_or_stand_by(Startup& startup, const config::Settings& settings,
                                   node::LocalNode& node) {
  if (!node.has_leases()) {
    throw std::runtime_error(
        fmt::format("--store needs a newer keeper; {}", keeper::kHowToRenewKeeper));
  }
  failover::Candidate candidate(settings, node.facts().keeper_id);
  const bool is_stopping = node.welcome().stop_requests() > 0 && !startup.is_first();
  const auto victory = is_stopping
                           ? std::nullopt
                           : failover::enter_election(candidate, settings, startup.is_first());
  if (!victory) Standby(startup, settings, node, candidate).run();
  failover::Leadership leadership(candidate, *victory, settings, node, [&](const std::string& why) {
    startup.fail(why, keeper::kRestartStatus);
  });
  Daemon(startup, leadership.settings(), node, &leadership).run();
}

int serve(const config::CommandLine& command_line, std::vector<std::string> arguments) {
  Startup startup(command_line, std::move(arguments));
  startup_for_failures = &startup;
  std::set_terminate(&fail_at_once);
  umask(0077);
  config::Settings settings;
  try {
    settings = startup.choose_settings();
  } catch (const std::invalid_argument& error) {
    startup.fail(error.what(), config::kBadUsageStatus);
  }
  if (command_line.check_only) {
    fmt::print("the configuration is valid\n");
    return 0;
  }
  if (environment_or(keeper::kKeeperPidVariable).empty()) {
    startup.fail("this is a part of poold; run poold instead", config::kBadUsageStatus);
  }

  fcntl(keeper::kChannelFd, F_SETFD, FD_CLOEXEC);
  const auto node = node::LocalNode::connect(Fd(keeper::kChannelFd), prepare_folders(settings));
  startup.welcomed(node->welcome());
  const Fd lock = await_sole_use_of(settings.state_dir);
  if (is_node(settings)) NodeDaemon(startup, settings, *node).run();
  Startup::check_before_opening_store(settings);
  if (config::shares_store(settings)) lead_or_stand_by(startup, settings, *node);
  Daemon(startup, settings, *node).run();
}

}  // namespace
}  // namespace poold

// NOLINTNEXTLINE(bugprone-exception-escape): it is for fail_at_once().
int main(int argc, char** argv) {
  // A failed write is to be an error, not a signal.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // A server that the keeper runs from a descriptor would otherwise be named after its number.
  prctl(PR_SET_NAME, "poold-server");
  poold::set_up_log();
  const auto parsed = poold::config::parse_command_line(argc, argv);
  if (const int* status = std::get_if<int>(&parsed)) return *status;
  const auto& command_line = std::get<poold::config::CommandLine>(parsed);
  if (command_line.import_from) return poold::import_state(command_line);
  return poold::serve(command_line, {argv, argv + argc});
}
