#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <thread>

#include "common/locations.h"
#include "common/posix.h"
#include "poolctl/print.h"
#include "poolctl/verbs.h"

namespace poold::ctl {
namespace {

// A browser that is still running by then has been started, and is left to itself.
constexpr auto kPatienceWithBrowser = std::chrono::seconds(2);

// The daemon may be another's, and its link goes into a page and a terminal.
const std::string& checked_link(const std::string& url) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view(":/.-_[]#=").find(c) != std::string_view::npos;
  };
  if ((url.starts_with("http://") || url.starts_with("https://")) &&
      std::ranges::all_of(url, is_plain)) {
    return url;
  }
  throw std::runtime_error("the daemon's link is not a plain web address: " + url);
}

// Every local user can see a browser's arguments, so it gets a private page that leads to the link.
// The code in it is soon worthless, and the next one replaces it.
std::filesystem::path write_redirect(const std::string& link) {
  std::filesystem::path page = user_socket().replace_filename("console.html");
  make_private_folders(page.parent_path());
  std::filesystem::remove(page);
  write_all(open_file(page, O_WRONLY | O_CREAT | O_EXCL).get(),
            fmt::format("<!doctype html>\n<meta http-equiv=\"refresh\" content=\"0;url={0}\">\n"
                        "<title>poold</title>\n<a href=\"{0}\">Open the console</a>\n",
                        link),
            "cannot write " + page.string());
  return page;
}

// $BROWSER may have arguments. The browser keeps neither the terminal nor a pipe of ours.
bool open_in_browser(const std::filesystem::path& page) {
  const std::string script = environment_or("BROWSER", "xdg-open") + " \"$0\"";
  const std::array<const char*, 5> argv{"sh", "-c", script.c_str(), page.c_str(), nullptr};
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_RDWR, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  pid_t pid = 0;
  const int error = posix_spawn(&pid, "/bin/sh", &files, &attributes,
                                const_cast<char* const*>(argv.data()), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) return false;

  int status = 0;
  const auto give_up = std::chrono::steady_clock::now() + kPatienceWithBrowser;
  while (waitpid(pid, &status, WNOHANG) == 0 && std::chrono::steady_clock::now() < give_up)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  return status == 0;
}

int open_console(Session& session, bool only_prints) {
  const v1::OpenConsoleResponse response = session.daemon().call(v1::OpenConsoleRequest());
  const std::string& link = checked_link(response.url());
  if (session.json) {
    print_json(response);
  } else if (only_prints) {
    fmt::print("{}\n", link);
  } else if (open_in_browser(write_redirect(link))) {
    fmt::print("opened {} in your browser; if it does not show, use 'poolctl console --print'\n",
               link.substr(0, link.find('#')));
  } else {
    warn("no browser could be started; open this link within a minute");
    fmt::print("{}\n", link);
  }
  return kSuccess;
}

}  // namespace

void add_console(Syntax& program) {
  Syntax verb = program.verb("console", "Open the web console in a browser, signed in as you",
                             "  poolctl console\n  poolctl console --print");
  bool& only_prints = verb.hold<bool>();
  verb.flag("--print", "Print the link instead; it works once, within a minute", only_prints);
  verb.action([&](Session& session) { return open_console(session, only_prints); });
}

}  // namespace poold::ctl
