#include <spdlog/spdlog.h>

#include "poold/v1/console_service.pb.h"
#include "rpc/auth/sign_ins.h"
#include "rpc/auth/tokens.h"
#include "rpc/http/http_transport.h"
#include "rpc/routes.h"

namespace poold::rpc {
namespace {

Co<v1::OpenConsoleResponse> open_console(Call& call, v1::OpenConsoleRequest& /*request*/) {
  if (!call.sign_in.empty()) {
    model::refuse(v1::ERROR_REASON_NOT_PERMITTED,
                  "one sign-in cannot make another; run 'poolctl console'");
  }
  HttpTransport& http = call.services.http;
  const bool is_local = call.stream().is_local();
  const std::string url = co_await call.blocking([&] { return http.open_for_console(is_local); });
  v1::OpenConsoleResponse response;
  response.set_url(url + "#code=" + call.services.sign_ins.make_code(*call.caller, http.address()));
  call.log_action("opened the console");
  co_return response;
}

Co<> save_sign_ins(Call& call) {
  const std::function<void()> save = call.services.sign_ins.saver();
  co_await call.blocking([&] { save(); });
}

// Over HTTP it has no caller.
Co<v1::SignInResponse> sign_in(Call& call, v1::SignInRequest& request) {
  SignIns& sign_ins = call.services.sign_ins;
  v1::SignInResponse response;
  try {
    response.set_secret(sign_ins.sign_in(request.code()));
  } catch (const model::Refusal& refusal) {
    spdlog::warn("refused a sign-in from {}: {}", call.stream().peer(), refusal.what());
    throw;
  }
  *response.mutable_expire_time() = sign_ins.find(hash_of_secret(response.secret())).expire_time();
  co_await save_sign_ins(call);
  co_return response;
}

Co<v1::SignOutResponse> sign_out(Call& call, v1::SignOutRequest& /*request*/) {
  if (const std::string hash = std::exchange(call.sign_in, {}); !hash.empty()) {
    call.services.sign_ins.end(hash, "you have signed out");
    co_await save_sign_ins(call);
  }
  co_return v1::SignOutResponse();
}

}  // namespace

void add_console_routes(Routes& routes) {
  const auto add = [&](const char* method, auto handler) {
    routes[std::string("/poold.v1.ConsoleService/") + method] = {v1::ROLE_VIEWER, Span::kBrief,
                                                                 with_request(handler)};
  };
  add("OpenConsole", &open_console);
  add("SignIn", &sign_in);
  add("SignOut", &sign_out);
}

}  // namespace poold::rpc
