#include "config/users_table.h"

#include <fmt/format.h>
#include <unistd.h>

#include "common/locations.h"
#include "common/text.h"
#include "config/address.h"

namespace poold::config {
namespace {

// The names are not looked up, since the API can make pools and nodes can bring handlers.
ValueReader into_open_names(std::vector<std::string>& names) {
  return [&names](const toml::node& node) {
    names = list_of(node);
    for (const std::string& name : names) {
      if (is_valid_name(name)) continue;
      throw std::invalid_argument(
          fmt::format("'{}' is not a name, which is {}", printable(name), kNameRule));
    }
  };
}

ValueReader into_users_socket(const TomlReader& reader, std::filesystem::path& socket) {
  return [&](const toml::node& node) {
    if (socket_path_of(text_of(node))) throw std::invalid_argument("write the path without unix:");
    reader.into_path(socket)(node);
    normalise_listen_address("unix:" + socket.string(), reader.folder());  // Checks its length.
  };
}

}  // namespace

ValueReader into_users(TomlReader& reader, Users& users) {
  return [&](const toml::node& table) {
    reader.read_keys(table, {{"socket", into_users_socket(reader, users.socket)},
                             {"pools", into_open_names(users.pools)},
                             {"handlers", into_open_names(users.handlers)}});
    if (users.socket.empty()) {
      throw std::invalid_argument(fmt::format("needs a socket, such as \"{}\"", kUsersSocket));
    }
    if (geteuid() != 0) {
      throw std::invalid_argument("only a daemon that runs as root can serve local users");
    }
  };
}

}  // namespace poold::config
