#include "rpc/auth/sign_ins.h"
#include "rpc/auth/tokens.h"
#include "rpc/http/http_transport.h"
#include "rpc/routes.h"

namespace poold::rpc {
namespace {

Co<v1::GetHealthResponse> get_health(Call& call, v1::GetHealthRequest& /*request*/) {
  v1::GetHealthResponse health = call.services.facts;
  health.MergeFrom(troubles_of(call.services));
  health.set_status(health.reason().empty() ? "SERVING" : "NOT_SERVING");
  health.set_http_listen(call.services.http.address());
  health.set_open_call_count(call.services.open_calls);
  for (const std::string& warning : call.service.warnings(*call.caller)) {
    health.add_warnings(warning);
  }
  const auto settings = call.service.settings();
  for (const std::string_view name : config::handler_names(*settings)) {
    health.add_handlers(std::string(name));
  }
  health.set_unfinished_task_count(call.service.status().unfinished());
  health.set_max_payload_bytes(settings->limits.max_payload_bytes);
  co_return health;
}

Co<v1::GetCallerResponse> get_caller(Call& call, v1::GetCallerRequest& /*request*/) {
  const v1::Token& token = call.caller->token;
  v1::GetCallerResponse caller;
  caller.set_owner(token.name());
  caller.set_role(token.role());
  *caller.mutable_pools() = token.pools();
  caller.set_allow_commands(call.caller->is_admin() || token.allow_commands());
  if (token.has_expire_time()) *caller.mutable_expire_time() = token.expire_time();
  if (call.sign_in.empty()) co_return caller;
  const auto& end = call.services.sign_ins.find(call.sign_in).expire_time();
  if (!token.has_expire_time() || end.seconds() < token.expire_time().seconds())
    *caller.mutable_expire_time() = end;
  co_return caller;
}

Co<v1::ReloadResponse> reload(Call& call, v1::ReloadRequest& /*request*/) {
  call.caller->require_every_pool();
  call.log_action("asked for a reload");
  v1::ReloadResponse response =
      co_await call.blocking([&] { return call.services.controls.reload(); });
  co_await call.require_stored();
  co_return response;
}

Co<v1::RollHandlerResponse> roll_handler(Call& call, v1::RollHandlerRequest& request) {
  call.caller->require_every_pool();
  const auto roll = call.service.nodes().roll(request.handler(), call.waker());
  call.log_action("asked for a roll of handler " + request.handler());
  while (!roll->is_done) co_await call.next_event();
  v1::RollHandlerResponse response;
  for (const auto& entry : roll->failures) {
    v1::NodeRoll& node = *response.add_nodes();
    node.set_node(entry.first);
    node.set_failure(entry.second);
  }
  co_return response;
}

Co<v1::RestartResponse> restart(Call& call, v1::RestartRequest& /*request*/) {
  call.caller->require_every_pool();
  call.log_action("asked for a restart");
  co_await call.blocking([&] { call.services.controls.restart(); });
  v1::RestartResponse response;
  response.set_server_pid(call.services.facts.server_pid());
  co_return response;
}

Co<v1::CreateTokenResponse> create_token(Call& call, v1::CreateTokenRequest& request) {
  call.caller->require_every_pool();
  v1::CreateTokenResponse response;
  v1::Token& token = *response.mutable_token() = request.token();
  response.set_secret(call.services.tokens.create(token));
  const std::string failure = co_await call.synced();
  if (!failure.empty()) {
    call.services.tokens.revoke(token.name());
    model::refuse(v1::ERROR_REASON_STORAGE, "the token could not be stored: {}", failure);
  }
  call.log_action(fmt::format("created the {} token {}", word_for(token.role()), token.name()));
  co_return response;
}

Co<v1::ListTokensResponse> list_tokens(Call& call, v1::ListTokensRequest& request) {
  call.caller->require_every_pool();
  const Tokens::ByName& tokens = call.services.tokens.all();
  v1::ListTokensResponse page;
  for (auto next = tokens.upper_bound(request.page_token()); next != tokens.end(); ++next) {
    if (std::cmp_equal(page.tokens_size(), service::page_size(request.page_size()))) {
      page.set_next_page_token(page.tokens().rbegin()->name());
      break;
    }
    *page.add_tokens() = next->second.record.token();
  }
  co_return page;
}

Co<v1::RevokeTokenResponse> revoke_token(Call& call, v1::RevokeTokenRequest& request) {
  call.caller->require_every_pool();
  call.services.tokens.revoke(request.name());
  call.log_action("revoked the token " + request.name());
  co_await call.require_stored();
  co_return v1::RevokeTokenResponse();
}

}  // namespace

v1::GetHealthResponse troubles_of(const Services& services) {
  const service::Status status = services.service.status();
  v1::GetHealthResponse health;
  health.set_reason(status.is_stopping     ? "the daemon is stopping"
                    : status.is_restarting ? "the server is restarting"
                                           : as_message(status.store_failure));
  services.controls.add_health(health);
  return health;
}

void add_daemon_routes(Routes& routes) {
  const auto add = [&](const char* method, v1::Role role, auto handler) {
    routes[std::string("/poold.v1.DaemonService/") + method] = {role, Span::kBrief,
                                                                with_request(handler)};
  };
  add("GetHealth", v1::ROLE_VIEWER, &get_health);
  add("GetCaller", v1::ROLE_VIEWER, &get_caller);
  add("Reload", v1::ROLE_ADMIN, &reload);
  add("RollHandler", v1::ROLE_ADMIN, &roll_handler);
  add("Restart", v1::ROLE_ADMIN, &restart);
  add("CreateToken", v1::ROLE_ADMIN, &create_token);
  add("ListTokens", v1::ROLE_ADMIN, &list_tokens);
  add("RevokeToken", v1::ROLE_ADMIN, &revoke_token);
}

}  // namespace poold::rpc
