// The calls that follow what happens: the feed of changes, and the counts of the last day.

#include "rpc/routes.h"
#include "rpc/stats.h"

namespace poold::rpc {
namespace {

// So that a client can tell a quiet daemon from a connection that is gone.
constexpr Duration kLongestSilence = std::chrono::seconds(15);
// After each wake-up, so that changes on nodes that the caller may not see cannot keep it busy.
constexpr Duration kGathering = std::chrono::milliseconds(10);

// What the next message is to say: of the first changes that there are, or of none after a while.
Co<v1::WatchChangesResponse> next_changes(Call& call, service::ChangeWatch& watch,
                                          Duration patience) {
  const model::Time give_up = model::Clock::now() + patience;
  const Cleanup timer = call.services.timers.after(patience, call.waker());
  v1::WatchChangesResponse response;
  while (!watch.take(*call.caller, response) && model::Clock::now() < give_up) {
    co_await call.next_event();
    co_await call.sleep(kGathering);
  }
  co_return response;
}

Co<> watch_changes(Call& call, v1::WatchChangesRequest& request) {
  const Duration interval = interval_of(request);
  service::ChangeWatch watch = call.service.activity().watch(call.waker());
  v1::WatchChangesResponse response;
  response.set_any_task(true);
  response.set_nodes_changed(true);
  response.set_schedules_changed(true);
  for (;;) {
    response = stats_of(call, "", std::move(response));
    co_await call.write(response);
    co_await call.sleep(interval);
    response = co_await next_changes(call, watch, kLongestSilence - interval);
  }
}

Co<v1::GetActivityResponse> get_activity(Call& call, v1::GetActivityRequest& request) {
  v1::GetActivityResponse response = call.service.activity().counts(*call.caller, request);
  co_await call.synced();
  co_return response;
}

}  // namespace

void add_activity_routes(Routes& routes) {
  const std::string service = "/poold.v1.ActivityService/";
  routes[service + "WatchChanges"] = {v1::ROLE_VIEWER, Span::kOpenEnded,
                                      with_request(&watch_changes)};
  routes[service + "GetActivity"] = {v1::ROLE_VIEWER, Span::kBrief, with_request(&get_activity)};
}

}  // namespace poold::rpc
