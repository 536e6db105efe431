#include "rpc/http/http_guards.h"

#include <absl/strings/match.h>

#include <asio/ip/address.hpp>

#include "api/status.h"
#include "model/refusal.h"
#include "net/authority.h"
#include "rpc/http/connect_codecs.h"

namespace poold::rpc {
namespace {

// The port is left out, as a tunnel or a container may have changed it.
bool is_own_host(const net::HttpRequest& request, const std::vector<std::string>& names) {
  const std::string host = net::host_in(request.header("host"));
  const auto is_host = [&](const std::string& name) { return absl::EqualsIgnoreCase(name, host); };
  asio::error_code not_an_address;
  return is_host("localhost") || asio::ip::make_address(host, not_an_address).is_loopback() ||
         std::ranges::any_of(names, is_host) || (request.tls && request.tls->has_name(host));
}

}  // namespace

std::optional<net::HttpResponse> refusal_of_foreign(const net::HttpRequest& request,
                                                    const std::vector<std::string>& names) {
  const auto forbidden = [](std::string_view why) {
    return error_response(status_code_for(v1::ERROR_REASON_NOT_PERMITTED),
                          model::make_error(v1::ERROR_REASON_NOT_PERMITTED, why));
  };
  if (!is_own_host(request, names))
    return forbidden("the Host header is not a name of this server; tls.names can add one");
  const std::string_view origin = request.header("origin");
  if (!origin.empty() && !net::is_origin_of(origin, request.header("host")))
    return forbidden("pages of other sites are not served");
  return std::nullopt;
}

}  // namespace poold::rpc
