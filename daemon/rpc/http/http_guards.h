#pragma once

#include <optional>
#include <string>
#include <vector>

#include "net/http_exchange.h"

namespace poold::rpc {

// The refusal of a request from a page of another site, or from one whose name has been pointed at
// this machine. Beside loopback's and the certificate's, `names` are the server's own.
std::optional<net::HttpResponse> refusal_of_foreign(const net::HttpRequest& request,
                                                    const std::vector<std::string>& names);

}  // namespace poold::rpc
