#include "poold/v1/pool_service.pb.h"
#include "rpc/routes.h"
#include "rpc/stats.h"

namespace poold::rpc {
namespace {

// Answers with a pool that has just been changed, once that is stored.
template <class Response>
Co<Response> answer_with(Call& call, const char* verb, v1::Pool pool) {
  call.log_action(fmt::format("{} pool {}", verb, pool.name()));
  co_await call.require_stored();
  Response response;
  *response.mutable_pool() = std::move(pool);
  co_return response;
}

Co<v1::CreatePoolResponse> create_pool(Call& call, v1::CreatePoolRequest& request) {
  return answer_with<v1::CreatePoolResponse>(
      call, "created", call.service.pools().create(*call.caller, request.pool(), request.config()));
}

Co<v1::UpdatePoolResponse> update_pool(Call& call, v1::UpdatePoolRequest& request) {
  return answer_with<v1::UpdatePoolResponse>(
      call, "changed", call.service.pools().update(*call.caller, request.pool(), request.config()));
}

template <class Request, class Response, bool kPaused>
Co<Response> set_paused(Call& call, Request& request) {
  return answer_with<Response>(
      call, kPaused ? "paused" : "resumed",
      call.service.pools().set_paused(*call.caller, request.pool(), kPaused));
}

Co<v1::PrestartPoolResponse> prestart_pool(Call& call, v1::PrestartPoolRequest& request) {
  v1::PrestartPoolResponse response = co_await call.blocking(
      [&] { return call.service.pools().prestart(*call.caller, request.pool()); });
  call.log_action("prestarted pool " + request.pool());
  co_return response;
}

Co<v1::DeletePoolResponse> delete_pool(Call& call, v1::DeletePoolRequest& request) {
  call.service.pools().remove(*call.caller, request.pool());
  call.log_action("deleted pool " + request.pool());
  co_await call.require_stored();
  co_return v1::DeletePoolResponse();
}

Co<v1::GetStatsResponse> get_stats(Call& call, v1::GetStatsRequest& request) {
  co_return stats_of<v1::GetStatsResponse>(call, request.pool());
}

Co<> watch_stats(Call& call, v1::WatchStatsRequest& request) {
  const Duration interval = interval_of(request);
  for (;;) {
    auto response = stats_of<v1::WatchStatsResponse>(call, request.pool());
    co_await call.write(response);
    co_await call.sleep(interval);
  }
}

Co<> termination(Call& call, const std::string& name) {
  while (!call.service.pools().have_terminated(*call.caller, name, call.mailbox())) {
    co_await call.next_event();
  }
}

Co<v1::AwaitTerminationResponse> await_termination(Call& call,
                                                   v1::AwaitTerminationRequest& request) {
  co_await termination(call, request.pool());
  co_await call.synced();
  co_return with_pools<v1::AwaitTerminationResponse>(call, request.pool());
}

template <class Request, class Response, bool kNow>
Co<Response> shut_down(Call& call, Request& request) {
  service::Pools& pools = call.service.pools();
  service::SweepPtr sweep;
  if constexpr (kNow) {
    sweep = pools.shut_down_now(*call.caller, request.pool(), request.exit(), call.waker());
  } else {
    pools.shut_down(*call.caller, request.pool(), request.exit());
  }
  call.log_action(fmt::format("ordered {} of {}", kNow ? "shutdown-now" : "shutdown",
                              request.pool().empty() ? "every pool" : "pool " + request.pool()));
  Response response;
  if (sweep) {
    const std::vector<service::TaskId> ids = co_await call.outcome_of(sweep);
    response.mutable_cancelled_task_ids()->Add(ids.begin(), ids.end());
  }
  if (request.wait()) co_await termination(call, request.pool());
  co_await call.require_stored();
  co_return with_pools(call, request.pool(), std::move(response));
}

}  // namespace

void add_pool_routes(Routes& routes) {
  const auto add = [&](const char* method, v1::Role role, Span span, auto handler) {
    routes[std::string("/poold.v1.PoolService/") + method] = {role, span, with_request(handler)};
  };
  add("CreatePool", v1::ROLE_ADMIN, Span::kBrief, &create_pool);
  add("UpdatePool", v1::ROLE_ADMIN, Span::kBrief, &update_pool);
  add("DeletePool", v1::ROLE_ADMIN, Span::kBrief, &delete_pool);
  add("PausePool", v1::ROLE_ADMIN, Span::kBrief,
      &set_paused<v1::PausePoolRequest, v1::PausePoolResponse, true>);
  add("ResumePool", v1::ROLE_ADMIN, Span::kBrief,
      &set_paused<v1::ResumePoolRequest, v1::ResumePoolResponse, false>);
  add("PrestartPool", v1::ROLE_ADMIN, Span::kBrief, &prestart_pool);
  add("Shutdown", v1::ROLE_ADMIN, Span::kBrief,
      &shut_down<v1::ShutdownRequest, v1::ShutdownResponse, false>);
  add("ShutdownNow", v1::ROLE_ADMIN, Span::kBrief,
      &shut_down<v1::ShutdownNowRequest, v1::ShutdownNowResponse, true>);
  add("GetStats", v1::ROLE_VIEWER, Span::kBrief, &get_stats);
  add("WatchStats", v1::ROLE_VIEWER, Span::kOpenEnded, &watch_stats);
  add("AwaitTermination", v1::ROLE_VIEWER, Span::kOpenEnded, &await_termination);
}

}  // namespace poold::rpc
