#pragma once

#include "rpc/call.h"

// For the responses that hold pools. An empty name means all that the caller may see.
namespace poold::rpc {

template <class Response>
Response with_pools(Call& call, const std::string& name, Response response = {}) {
  for (v1::Pool& pool : call.service.pools().describe(*call.caller, name)) {
    *response.add_pools() = std::move(pool);
  }
  return response;
}

// With their resources too.
template <class Response>
Response stats_of(Call& call, const std::string& name, Response response = {}) {
  for (v1::Resource& resource : call.service.nodes().resources(*call.caller, name)) {
    *response.add_resources() = std::move(resource);
  }
  return with_pools(call, name, std::move(response));
}

// The least time between the messages of a stream of them.
template <class Request>
Duration interval_of(const Request& request) {
  if (!request.has_interval()) return std::chrono::seconds(1);
  return std::max<Duration>(to_duration(request.interval()), std::chrono::milliseconds(10));
}

}  // namespace poold::rpc
