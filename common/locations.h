#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

// Where the daemon and the client find each other when nobody says.
namespace poold {

inline constexpr std::string_view kSystemSocket = "/run/poold/poold.sock";
// Where the system's daemon serves local users, if it does.
inline constexpr std::string_view kUsersSocket = "/run/poold/users.sock";

std::filesystem::path user_state_dir();
std::filesystem::path user_config_file();
std::filesystem::path user_socket();
// The admin socket, unless this user may not open that and the daemon serves local users.
std::filesystem::path system_socket();

// The path in "unix:PATH" or "unix://PATH"; nothing for a TCP address.
std::optional<std::filesystem::path> socket_path_of(std::string_view address);

// Held by the keeper, so a client can tell a restarting daemon from a stale socket.
std::filesystem::path lock_file_of(const std::filesystem::path& socket);

}  // namespace poold
