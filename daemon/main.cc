// poold-server: everything but the keeper, which starts it with the arguments that it was given.

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <thread>

#include "daemon.h"
#include "keeper/process_setup.h"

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
  for (const auto& lock : rpc::prepare_socket_folders(settings)) hello.add_lock_files(lock);
  return hello;
}

// The server of a keeper that has just died may still be cleaning up.
Fd await_sole_use_of(const std::filesystem::path& state_dir) {
  const auto give_up = task::Clock::now() + std::chrono::seconds(10);
  for (; task::Clock::now() < give_up; std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    if (Fd lock = try_lock_file(state_dir / "server.lock")) return lock;
  }
  throw std::runtime_error("an earlier poold-server is still using " + state_dir.string());
}

int serve(const config::CommandLine& command_line) {
  config::Settings settings;
  try {
    settings = Daemon::load_checked(command_line);
  } catch (const std::invalid_argument& error) {
    spdlog::error("{}", error.what());
    return config::kBadUsageStatus;
  }
  if (command_line.check_only) {
    fmt::print("the configuration is valid\n");
    return 0;
  }
  if (environment_or(keeper::kKeeperPidVariable).empty()) {
    spdlog::error("this is a part of poold; run poold instead");
    return config::kBadUsageStatus;
  }

  umask(0077);
  fcntl(keeper::kChannelFd, F_SETFD, FD_CLOEXEC);
  exec::KeeperLink keeper(Fd(keeper::kChannelFd), prepare_folders(settings));
  const Fd lock = await_sole_use_of(settings.state_dir);
  Daemon daemon(command_line, settings, keeper);
  daemon.run();
}

// Nothing is unwound, as the parts that did start have threads that would have to be waited for.
[[noreturn]] void fail_at_once() {
  try {
    if (std::current_exception()) throw;
  } catch (const std::exception& error) {
    spdlog::error("{}", error.what());
  }
  _exit(1);
}

}  // namespace
}  // namespace poold

// NOLINTNEXTLINE(bugprone-exception-escape): it is for fail_at_once().
int main(int argc, char** argv) {
  poold::set_up_process();
  std::set_terminate(&poold::fail_at_once);
  const auto parsed = poold::config::parse_command_line(argc, argv);
  if (const int* status = std::get_if<int>(&parsed)) return *status;
  return poold::serve(std::get<poold::config::CommandLine>(parsed));
}
