// The calls that look at tasks, wait for them, edit them and cancel them.

#include <set>

#include "poold/v1/task_service.pb.h"
#include "rpc/auth/tokens.h"
#include "rpc/routes.h"

namespace poold::rpc {
namespace {

using service::Snapshot;
using service::TaskId;

Co<v1::GetTaskResponse> get_task(Call& call, v1::GetTaskRequest& request) {
  v1::GetTaskResponse response;
  service::Tasks& tasks = call.service.tasks();
  co_await call.blocking([&] {
    service::describe(tasks.refresh(tasks.require_visible(*call.caller, request.id())),
                      *call.caller, service::Detail::kWhole, *response.mutable_task());
  });
  co_await call.synced();
  co_return response;
}

Co<v1::ExplainTaskResponse> explain_task(Call& call, v1::ExplainTaskRequest& request) {
  v1::ExplainTaskResponse response = co_await call.blocking(
      [&] { return call.service.tasks().explain(*call.caller, request.id()); });
  co_await call.synced();
  co_return response;
}

Co<v1::ListTasksResponse> list_tasks(Call& call, v1::ListTasksRequest& request) {
  // First so that the store's indexes are up to date, and again for what changed meanwhile.
  co_await call.synced();
  v1::ListTasksResponse page =
      co_await call.blocking([&] { return call.service.tasks().list(*call.caller, request); });
  co_await call.synced();
  co_return page;
}

// Sends `owed` tasks as they end: those that the call's mailbox watches, and `unwatched`.
Co<> send_ends(Call& call, std::size_t owed, std::deque<TaskId> unwatched) {
  service::Tasks& tasks = call.service.tasks();
  const service::MailboxPtr& mailbox = call.mailbox();
  const std::function<Snapshot(TaskId)> find = [&](TaskId id) {
    return tasks.require_visible(*call.caller, id);
  };
  while (owed > 0) {
    v1::WaitTasksResponse response;
    {
      service::Mailbox::News news;
      call.take_news(news);
      unwatched.insert(unwatched.end(), news.overflow.begin(), news.overflow.end());
      for (const Snapshot& task : news.ended) {
        service::describe(task, *call.caller, service::Detail::kWithResult, *response.add_tasks());
      }
    }
    owed -= response.tasks_size();
    if (!response.tasks().empty()) {
      co_await call.write(response);
    } else if (!unwatched.empty()) {
      const std::size_t bytes = call.message_bytes();
      co_await call.blocking([&] { tasks.watch_some(mailbox, unwatched, bytes, find); });
    } else {
      co_await call.next_event();
    }
  }
}

// Returns how many there are, having sent their ids.
Co<std::size_t> watch_matching(Call& call, const v1::TaskFilter& filter) {
  service::Tasks& tasks = call.service.tasks();
  service::Selector selects =
      co_await call.blocking([&] { return tasks.selector(*call.caller, filter); });
  const service::SweepPtr sweep = tasks.watch_matching(std::move(selects), call.mailbox());
  const std::vector<TaskId> ids = co_await call.outcome_of(sweep);
  v1::WaitTasksResponse response;
  response.set_selected_count(ids.size());
  auto next = ids.begin();
  do {
    const auto end = next + std::min<std::ptrdiff_t>(ids.end() - next, kMostItemsPerRequest);
    response.mutable_selected_ids()->Add(std::exchange(next, end), end);
    co_await call.write(response);
  } while (next != ids.end());
  co_return ids.size();
}

Co<> wait_tasks(Call& call, v1::WaitTasksRequest& request) {
  std::deque<TaskId> unwatched;
  std::size_t owed = 0;
  Cleanup pins;
  if (request.has_filter()) {
    require_ids_or_filter(request);
    owed = co_await watch_matching(call, request.filter());
    request.clear_filter();  // It can be large, and the wait long.
  } else {
    require_few_enough(request.ids_size(), "ids");
    const std::set<TaskId> ids(request.ids().begin(), request.ids().end());
    pins = call.service.tasks().pin({ids.begin(), ids.end()});
    unwatched.assign(ids.begin(), ids.end());
    owed = ids.size();
  }
  co_await send_ends(call, owed, std::move(unwatched));
}

Co<v1::CancelTasksResponse> cancel_tasks(Call& call, v1::CancelTasksRequest& request) {
  require_ids_or_filter(request);
  const std::function<void()> wake = call.waker();
  const service::SweepPtr sweep = co_await call.blocking(
      [&] { return call.service.tasks().cancel(*call.caller, request, wake); });
  const std::vector<TaskId> ids = co_await call.outcome_of(sweep);
  if (request.has_filter() || ids.size() > 1) {
    const std::string filter = printable(as_message(request.filter().ShortDebugString()));
    call.log_action(fmt::format("cancelled {} tasks{}", ids.size(),
                                request.has_filter() ? " by the filter {" + filter + "}" : ""));
  }
  co_await call.require_stored();
  v1::CancelTasksResponse response;
  response.mutable_cancelled_task_ids()->Add(ids.begin(), ids.end());
  co_return response;
}

Co<v1::EditTasksResponse> edit_tasks(Call& call, v1::EditTasksRequest& request) {
  require_ids_or_filter(request);
  const std::function<void()> wake = call.waker();
  const service::TokensByOwner tokens = call.services.tokens.valid();
  const service::SweepPtr sweep = co_await call.blocking(
      [&] { return call.service.edits().begin(*call.caller, request, tokens, wake); });
  while (!sweep->is_done) co_await call.next_event();
  v1::EditTasksResponse response = service::Edits::response_of(*sweep);
  call.log_action(fmt::format("edited {} tasks with {{{}}}", response.edited_task_ids_size(),
                              printable(as_message(request.edit().ShortDebugString()))));
  co_await call.require_stored();
  co_return response;
}

}  // namespace

void add_task_routes(Routes& routes) {
  const std::string service = "/poold.v1.TaskService/";
  routes[service + "GetTask"] = {v1::ROLE_VIEWER, Span::kBrief, with_request(&get_task)};
  routes[service + "ExplainTask"] = {v1::ROLE_VIEWER, Span::kBrief, with_request(&explain_task)};
  routes[service + "ListTasks"] = {v1::ROLE_VIEWER, Span::kBrief, with_request(&list_tasks)};
  routes[service + "WaitTasks"] = {v1::ROLE_VIEWER, Span::kOpenEnded, with_request(&wait_tasks)};
  routes[service + "EditTasks"] = {v1::ROLE_SUBMITTER, Span::kBrief, with_request(&edit_tasks)};
  routes[service + "CancelTasks"] = {v1::ROLE_SUBMITTER, Span::kBrief, with_request(&cancel_tasks)};
}

}  // namespace poold::rpc
