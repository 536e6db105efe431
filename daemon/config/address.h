#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace poold::config {

struct TcpAddress {
  std::string host;
  std::uint16_t port = 0;
};

// "HOST:PORT" or "[IPV6]:PORT". Throws std::invalid_argument.
TcpAddress parse_tcp_address(std::string_view text);

// Whether it stands for every address of the machine.
inline bool is_wildcard(std::string_view host) { return host == "0.0.0.0" || host == "::"; }

// Checks a value of `listen`, and makes a socket's path absolute. Throws std::invalid_argument.
std::string normalise_listen_address(std::string_view text, const std::string& relative_to);

}  // namespace poold::config
