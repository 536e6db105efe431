// poold: becomes the keeper, and passes its arguments to the server, which reads them.

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/auxv.h>

#include <algorithm>

#include "keeper/keeper.h"
#include "keeper/log.h"
#include "keeper/log_sink.h"

namespace {

// The path that this program was run by. Its links are kept, so that repointing one, such as a
// `current` among releases, changes what the next server is.
std::filesystem::path own_path() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const std::string_view run_as = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  const bool is_lasting = !run_as.starts_with("/proc/") && !run_as.starts_with("/dev/");
  std::error_code absent;
  return is_lasting && std::filesystem::equivalent(run_as, "/proc/self/exe", absent)
             ? std::filesystem::absolute(run_as)
             : std::filesystem::read_symlink("/proc/self/exe");
}

// An import runs no command, so the server takes this process's place, and its signals.
void hand_over_an_import(const std::vector<std::string>& arguments, char** argv) {
  const auto asks_for_it = [](const std::string& argument) {
    return argument == "--import" || argument.starts_with("--import=");
  };
  if (std::ranges::none_of(arguments, asks_for_it)) return;
  const std::filesystem::path server = poold::keeper::server_beside(arguments.front());
  poold::check(execv(server.c_str(), argv), "cannot run " + server.string());
}

[[noreturn]] void leave(int status) {
  poold::flush_log();
  _exit(status);
}

}  // namespace

int main(int argc, char** argv) try {
  // Were one of the first three descriptors closed, a pipe could take its number.
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  poold::keeper::prepare_to_spawn();
  poold::set_up_log();

  std::vector<std::string> arguments(argv, argv + argc);
  arguments.at(0) = own_path();
  hand_over_an_import(arguments, argv);
  leave((new poold::keeper::Keeper(std::move(arguments)))->run());
} catch (const std::exception& error) {
  spdlog::error("{}", error.what());
  leave(1);
}
