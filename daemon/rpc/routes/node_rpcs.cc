#include "poold/v1/node_service.pb.h"
#include "rpc/routes.h"

namespace poold::rpc {
namespace {

Co<v1::ListNodesResponse> list_nodes(Call& call, v1::ListNodesRequest& request) {
  co_return call.service.nodes().list(*call.caller, request);
}

Co<> set_drained(Call& call, const std::string& name, bool is_drained) {
  call.caller->require_every_pool();
  call.service.nodes().set_drained(name, is_drained);
  call.log_action(fmt::format("{} node {}", is_drained ? "drained" : "resumed", name));
  co_await call.require_stored();
}

Co<v1::DrainNodeResponse> drain_node(Call& call, v1::DrainNodeRequest& request) {
  co_await set_drained(call, request.name(), /*is_drained=*/true);
  if (request.wait()) {
    while (!call.service.nodes().is_idle(request.name(), call.mailbox())) {
      co_await call.next_event();
    }
    // The caller may switch the machine off now, so the ends of its attempts must be stored.
    co_await call.require_stored();
  }
  v1::DrainNodeResponse response;
  *response.mutable_node() = call.service.nodes().describe(request.name());
  co_return response;
}

Co<v1::ResumeNodeResponse> resume_node(Call& call, v1::ResumeNodeRequest& request) {
  co_await set_drained(call, request.name(), /*is_drained=*/false);
  v1::ResumeNodeResponse response;
  *response.mutable_node() = call.service.nodes().describe(request.name());
  co_return response;
}

Co<v1::RemoveNodeResponse> remove_node(Call& call, v1::RemoveNodeRequest& request) {
  call.caller->require_every_pool();
  call.service.nodes().remove(request.name());
  call.log_action("removed node " + request.name());
  co_await call.require_stored();
  co_return v1::RemoveNodeResponse();
}

}  // namespace

void add_node_routes(Routes& routes) {
  const auto add = [&](const char* method, v1::Role role, auto handler) {
    routes[std::string("/poold.v1.NodeService/") + method] = {role, Span::kBrief,
                                                              with_request(handler)};
  };
  add("ListNodes", v1::ROLE_VIEWER, &list_nodes);
  add("DrainNode", v1::ROLE_ADMIN, &drain_node);
  add("ResumeNode", v1::ROLE_ADMIN, &resume_node);
  add("RemoveNode", v1::ROLE_ADMIN, &remove_node);
}

}  // namespace poold::rpc
