// poold: becomes the keeper, and passes its arguments to the server, which reads them.

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include "keeper/keeper.h"
#include "keeper/log.h"

int main(int argc, char** argv) try {
  // Were one of the first three descriptors closed, a pipe could take its number.
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  poold::set_up_log();

  std::vector<std::string> server_argv(argv, argv + argc);
  server_argv.at(0) =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("poold-server");
  return poold::keeper::Keeper(std::move(server_argv)).run();
} catch (const std::exception& error) {
  spdlog::error("{}", error.what());
  return 1;
}
