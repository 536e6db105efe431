// The calls that look at tasks, wait for them and cancel them.

#include <set>

#include "poold/v1/task_service.pb.h"
#include "rpc/routes.h"
#include "rpc/watchlist.h"
#include "task/cancel.h"
#include "task/history.h"
#include "task/listing.h"
#include "task/views.h"

namespace poold::rpc {
namespace {

using task::TaskId;
using task::TaskPtr;

TaskPtr require_visible_task(Call& call, TaskId id) {
  TaskPtr task = task::require_task(call.engine, id);
  if (!call.caller->token.pools().empty()) call.caller->require_pool(task->spec.unpack().pool());
  return task;
}

Co<v1::GetTaskResponse> get_task(Call& call, v1::GetTaskRequest& request) {
  v1::GetTaskResponse response;
  co_await call.blocking([&] {
    task::describe(call.engine.snapshot(require_visible_task(call, request.id())), *call.caller,
                   task::Detail::kWhole, *response.mutable_task());
  });
  co_await call.synced();
  co_return response;
}

Co<v1::ListTasksResponse> list_tasks(Call& call, v1::ListTasksRequest& request) {
  // First so that the store's indexes are up to date, and again for what changed meanwhile.
  co_await call.synced();
  v1::ListTasksResponse page =
      co_await call.blocking([&] { return task::list_page(call.engine, *call.caller, request); });
  co_await call.synced();
  co_return page;
}

Co<> wait_tasks(Call& call, v1::WaitTasksRequest& request) {
  require_few_enough(request.ids_size(), "ids");
  const std::set<TaskId> ids(request.ids().begin(), request.ids().end());
  const Cleanup pins = task::hold_pins(call.engine, {ids.begin(), ids.end()});
  std::deque<TaskId> unwatched(ids.begin(), ids.end());
  const std::function<TaskPtr(TaskId)> find = [&](TaskId id) {
    return require_visible_task(call, id);
  };

  for (std::size_t owed = ids.size(); owed > 0;) {
    if (!unwatched.empty()) co_await watch_some(call, unwatched, find);
    const std::vector<task::Snapshot> ended = call.inbox()->take().ended;
    if (ended.empty() && unwatched.empty()) co_await call.next_event();
    owed -= ended.size();
    for (auto next = ended.begin(); next != ended.end();) {
      v1::WaitTasksResponse response;
      for (std::size_t bytes = 0; next != ended.end() && bytes < kMessageBytes; ++next) {
        v1::Task& view = *response.add_tasks();
        task::describe(*next, *call.caller, task::Detail::kWithResult, view);
        bytes += view.ByteSizeLong();
      }
      co_await call.write(response);
    }
  }
}

std::vector<TaskId> cancel_selected(Call& call, const v1::CancelTasksRequest& request) {
  std::vector<TaskPtr> tasks;
  if (request.has_filter())
    tasks = task::select_unfinished(call.engine, *call.caller, request.filter());
  for (const TaskId id : std::set<TaskId>(request.ids().begin(), request.ids().end())) {
    TaskPtr task = task::require_own_task(call.engine, *call.caller, id);
    if (!is_final(call.engine.snapshot(task).state())) tasks.push_back(std::move(task));
  }
  return task::cancel(*call.engine.lock(), tasks);
}

Co<v1::CancelTasksResponse> cancel_tasks(Call& call, v1::CancelTasksRequest& request) {
  require_ids_or_filter(request);
  const std::vector<TaskId> ids =
      co_await call.blocking([&] { return cancel_selected(call, request); });
  co_await call.require_stored();
  v1::CancelTasksResponse response;
  response.mutable_cancelled_task_ids()->Add(ids.begin(), ids.end());
  co_return response;
}

}  // namespace

void add_task_routes(Routes& routes) {
  const std::string service = "/poold.v1.TaskService/";
  routes[service + "GetTask"] = {v1::ROLE_VIEWER, Span::kBrief, with_request(&get_task)};
  routes[service + "ListTasks"] = {v1::ROLE_VIEWER, Span::kBrief, with_request(&list_tasks)};
  routes[service + "WaitTasks"] = {v1::ROLE_VIEWER, Span::kOpenEnded, with_request(&wait_tasks)};
  routes[service + "CancelTasks"] = {v1::ROLE_SUBMITTER, Span::kBrief, with_request(&cancel_tasks)};
}

}  // namespace poold::rpc
