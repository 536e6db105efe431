#pragma once

#include <string>
#include <string_view>

// The Host and Origin headers.
namespace poold::net {

// Without the port, and without the brackets of an IPv6 address.
std::string host_in(std::string_view authority);

// The scheme may be either, as a proxy in front may speak TLS.
bool is_origin_of(std::string_view origin, std::string_view authority);

}  // namespace poold::net
