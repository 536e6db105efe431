#pragma once

#include <optional>

#include "net/http_exchange.h"

namespace poold::rpc {

// The console's file at the request's path, if there is one. They hold no data, and need no token.
std::optional<net::HttpResponse> console_file_for(const net::HttpRequest& request);

}  // namespace poold::rpc
