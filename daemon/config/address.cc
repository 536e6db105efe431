#include "config/address.h"

#include <fmt/format.h>
#include <sys/un.h>

#include "common/locations.h"
#include "common/units.h"

namespace poold::config {

TcpAddress parse_tcp_address(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || colon == 0) {
    throw std::invalid_argument(
        fmt::format("'{}' is not an address; write HOST:PORT, or unix:PATH for a socket", text));
  }
  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return {std::string(host),
          static_cast<std::uint16_t>(parse_number(text.substr(colon + 1), UINT16_MAX))};
}

std::string normalise_listen_address(std::string_view text, const std::string& relative_to) {
  const auto path = socket_path_of(text);
  if (!path) {
    parse_tcp_address(text);
    return std::string(text);
  }
  if (path->string().starts_with('~'))
    throw std::invalid_argument("~ is not expanded; write the whole path");
  if (!path->has_filename()) throw std::invalid_argument("unix: needs the path of a socket");
  const std::string absolute = (relative_to / *path).lexically_normal();
  if (absolute.size() >= sizeof(sockaddr_un::sun_path)) {
    throw std::invalid_argument(fmt::format("the socket path {} is longer than Linux's {} bytes",
                                            absolute, sizeof(sockaddr_un::sun_path) - 1));
  }
  return "unix:" + absolute;
}

}  // namespace poold::config
