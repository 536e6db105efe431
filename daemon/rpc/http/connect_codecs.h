#pragma once

#include "net/http_exchange.h"
#include "rpc/stream.h"

// Calls by the Connect protocol: unary ones, and those with a stream of responses.
namespace poold::rpc {

// For a POST, on the HTTP server's thread.
void serve_connect(Intake& intake, const net::HttpExchangePtr& exchange);

// Throws a Refusal for a method that takes a stream of requests.
void require_fit_for_http(const std::string& path);

// As a unary call's error. `code` is gRPC's.
net::HttpResponse error_response(int code, const v1::Error& error);
// For a request that fails as HTTP, before it is a call.
net::HttpResponse invalid_request(unsigned status, std::string_view message);

}  // namespace poold::rpc
