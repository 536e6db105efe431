#include "common/locations.h"

#include "common/posix.h"

namespace poold {
namespace {

std::filesystem::path xdg_dir(const char* variable, std::string_view under_home) {
  const std::filesystem::path home = environment_or("HOME", "/");
  return std::filesystem::path(environment_or(variable, (home / under_home).string())) / "poold";
}

}  // namespace

std::filesystem::path user_state_dir() { return xdg_dir("XDG_STATE_HOME", ".local/state"); }

std::filesystem::path user_config_file() {
  return xdg_dir("XDG_CONFIG_HOME", ".config") / "poold.toml";
}

std::filesystem::path user_socket() {
  const std::filesystem::path runtime = environment_or("XDG_RUNTIME_DIR");
  return (runtime.empty() ? user_state_dir() : runtime / "poold") / "poold.sock";
}

// While a restart replaces the sockets, only their lock files are there. Then an admin is taken for
// an ordinary user, which is the safer mistake, unless it is root.
std::filesystem::path system_socket() {
  const std::filesystem::path admin = kSystemSocket;
  const bool is_admin = geteuid() == 0 || access(admin.c_str(), R_OK | W_OK) == 0;
  return !is_admin && is_file_locked(lock_file_of(kUsersSocket)) ? kUsersSocket : kSystemSocket;
}

std::optional<std::filesystem::path> socket_path_of(std::string_view address) {
  for (const std::string_view scheme : {"unix://", "unix:"}) {
    if (address.starts_with(scheme)) return address.substr(scheme.size());
  }
  return std::nullopt;
}

std::filesystem::path lock_file_of(const std::filesystem::path& socket) {
  return socket.string() + ".lock";
}

}  // namespace poold
