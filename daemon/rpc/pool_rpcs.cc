#include "poold/v1/pool_service.pb.h"
#include "rpc/routes.h"
#include "task/pools.h"
#include "task/shutdown.h"
#include "task/stats.h"

namespace poold::rpc {
namespace {

using namespace std::chrono_literals;
using task::Pool;
using task::State;

// Runs `change`, which returns the pool, and answers once the result is stored.
template <class Response, class Change>
Co<Response> change_pool(Call& call, const std::string& name, const char* verb, Change change) {
  call.caller->require_pool(name);
  Response response;
  // On a helper, since a change can start thousands of threads.
  co_await call.blocking([&] {
    const auto state = call.engine.lock();
    *response.mutable_pool() = task::describe(change(*state), *call.caller);
  });
  call.log_action(fmt::format("{} pool {}", verb, name));
  co_await call.require_stored();
  co_return response;
}

Co<v1::CreatePoolResponse> create_pool(Call& call, v1::CreatePoolRequest& request) {
  return change_pool<v1::CreatePoolResponse>(
      call, request.pool(), "created", [&](State& state) -> Pool& {
        return task::create_pool(state, request.pool(), request.config());
      });
}

Co<v1::UpdatePoolResponse> update_pool(Call& call, v1::UpdatePoolRequest& request) {
  return change_pool<v1::UpdatePoolResponse>(call, request.pool(), "changed",
                                             [&](State& state) -> Pool& {
                                               Pool& pool = task::find_pool(state, request.pool());
                                               task::update_pool(state, pool, request.config());
                                               return pool;
                                             });
}

template <class Request, class Response, bool kPaused>
Co<Response> set_paused(Call& call, Request& request) {
  return change_pool<Response>(call, request.pool(), kPaused ? "paused" : "resumed",
                               [&](State& state) -> Pool& {
                                 Pool& pool = task::find_pool(state, request.pool());
                                 task::set_paused(state, pool, kPaused);
                                 return pool;
                               });
}

Co<v1::PrestartPoolResponse> prestart_pool(Call& call, v1::PrestartPoolRequest& request) {
  call.caller->require_pool(request.pool());
  v1::PrestartPoolResponse response;
  co_await call.blocking([&] {
    response.set_started_count(task::prestart_pool(call.engine, request.pool()));
    *response.mutable_pool() =
        task::describe(task::find_pool(*call.engine.lock(), request.pool()), *call.caller);
  });
  call.log_action("prestarted pool " + request.pool());
  co_return response;
}

Co<v1::DeletePoolResponse> delete_pool(Call& call, v1::DeletePoolRequest& request) {
  call.caller->require_pool(request.pool());
  {
    const auto state = call.engine.lock();
    task::delete_pool(*state, task::find_pool(*state, request.pool()));
  }
  call.log_action("deleted pool " + request.pool());
  co_await call.require_stored();
  co_return v1::DeletePoolResponse();
}

template <class Response>
Response with_pools(Call& call, const std::string& name, Response response = {}) {
  const auto state = call.engine.lock();
  for (const Pool* pool : task::select_pools(*state, *call.caller, name)) {
    *response.add_pools() = task::describe(*pool, *call.caller);
  }
  return response;
}

Co<v1::GetStatsResponse> get_stats(Call& call, v1::GetStatsRequest& request) {
  co_return with_pools<v1::GetStatsResponse>(call, request.pool());
}

Co<> watch_stats(Call& call, v1::WatchStatsRequest& request) {
  const Duration interval =
      request.has_interval() ? std::max<Duration>(to_duration(request.interval()), 10ms) : 1s;
  for (;;) {
    const auto response = with_pools<v1::WatchStatsResponse>(call, request.pool());
    co_await call.write(response);
    co_await call.sleep(interval);
  }
}

// If not, the call will be woken when a pool terminates.
bool have_terminated(Call& call, const std::string& name) {
  const auto state = call.engine.lock();
  const std::vector<Pool*> pools = task::select_pools(*state, *call.caller, name);
  const auto has_terminated = [](const Pool* pool) {
    return pool->state == v1::POOL_STATE_TERMINATED;
  };
  if (std::all_of(pools.begin(), pools.end(), has_terminated)) return true;
  std::erase_if(state->termination_watchers,
                [](const task::InboxPtr& inbox) { return inbox->is_closed(); });
  state->termination_watchers.push_back(call.inbox());
  return false;
}

Co<> termination(Call& call, const std::string& name) {
  while (!have_terminated(call, name)) co_await call.next_event();
}

Co<v1::AwaitTerminationResponse> await_termination(Call& call,
                                                   v1::AwaitTerminationRequest& request) {
  co_await termination(call, request.pool());
  co_await call.synced();
  co_return with_pools<v1::AwaitTerminationResponse>(call, request.pool());
}

template <class Request, class Response, bool kNow>
Co<Response> shut_down(Call& call, Request& request) {
  if (request.pool().empty()) call.caller->require_every_pool();
  if (request.exit() && !request.pool().empty()) {
    task::refuse(v1::ERROR_REASON_INVALID_REQUEST,
                 "the daemon exits only when every pool is shut down, so name none");
  }
  Response response;
  co_await call.blocking([&] {
    const auto state = call.engine.lock();
    const std::vector<Pool*> pools = task::select_pools(*state, *call.caller, request.pool());
    state->exit_when_terminated |= request.exit();
    if constexpr (kNow) {
      const std::vector<task::TaskId> ids = task::shut_down_now(*state, pools);
      response.mutable_cancelled_task_ids()->Add(ids.begin(), ids.end());
    } else {
      task::shut_down(*state, pools);
    }
    task::announce_termination(*state);
  });
  call.log_action(fmt::format("ordered {} of {}", kNow ? "shutdown-now" : "shutdown",
                              request.pool().empty() ? "every pool" : "pool " + request.pool()));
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
