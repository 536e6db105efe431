#pragma once

#include <map>
#include <string>

#include "model/refusal.h"
#include "rpc/call.h"

namespace poold::rpc {

// Calls that can stay open count against limits.max_open_calls. The others are always served, so
// that an admin can look at an overloaded daemon and stop it.
enum class Span { kBrief, kOpenEnded };

struct Route {
  v1::Role least_role;
  Span span;
  Call::Body body;
};

// By path, as in "/poold.v1.TaskService/GetTask".
using Routes = std::map<std::string, Route, std::less<>>;

void add_submit_routes(Routes& routes);
void add_task_routes(Routes& routes);
void add_history_routes(Routes& routes);
void add_output_route(Routes& routes);
void add_pool_routes(Routes& routes);
void add_node_routes(Routes& routes);
void add_schedule_routes(Routes& routes);
void add_activity_routes(Routes& routes);
void add_daemon_routes(Routes& routes);
void add_console_routes(Routes& routes);
// Reflection lists the services that were added before it, so the nodes' own route comes later.
void add_standard_routes(Routes& routes);
void add_join_route(Routes& routes);

// The part of the health report with the warnings, and why the daemon is not serving if it is not.
v1::GetHealthResponse troubles_of(const Services& services);

template <class Request, class Response>
Co<> serve_one_request(Call& call, Co<Response> (*handler)(Call&, Request&)) {
  Request request;
  const bool has_request = co_await call.read(request);
  if (!has_request) model::refuse(v1::ERROR_REASON_INVALID_REQUEST, "the call has no request");
  if constexpr (std::is_void_v<Response>) {
    co_await handler(call, request);
  } else {
    const Response response = co_await handler(call, request);
    call.respond(response);
  }
}

// For a handler that takes one request, and returns its response or else writes a stream.
template <class Request, class Response>
Call::Body with_request(Co<Response> (*handler)(Call&, Request&)) {
  return [handler](Call& call) { return serve_one_request(call, handler); };
}

inline void require_few_enough(int count, std::string_view items) {
  if (count <= kMostItemsPerRequest) return;
  model::refuse(v1::ERROR_REASON_TOO_LARGE, "a request can have at most {} {}, and this has {}",
                kMostItemsPerRequest, items, count);
}

template <class Request>
void require_ids_or_filter(const Request& request) {
  require_few_enough(request.ids_size(), "ids");
  if (request.ids().empty() == request.has_filter()) return;
  model::refuse(v1::ERROR_REASON_INVALID_REQUEST, "give either ids or a filter");
}

}  // namespace poold::rpc
