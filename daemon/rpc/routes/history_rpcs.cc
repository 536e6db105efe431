// The calls that go through the whole history: to count it, to clean it and to back it up.

#include "poold/v1/task_service.pb.h"
#include "rpc/routes.h"
#include "service/grouping.h"

namespace poold::rpc {
namespace {

// Between two slices. It is also where a call finds that its client has left.
constexpr Duration kPauseBetweenScans = std::chrono::milliseconds(1);

Co<> await_job(Call& call, service::StoreJobPtr job) {
  while (!job->is_done) co_await call.next_event();
  if (job->failure) std::rethrow_exception(job->failure);
}

Co<v1::GroupTasksResponse> group_tasks(Call& call, v1::GroupTasksRequest& request) {
  service::Grouping grouping(call.service.counter_parts(), *call.caller, request);
  // First so that the indexes are up to date, and again for what changed meanwhile.
  co_await call.synced();
  for (;;) {
    const bool has_more = co_await call.blocking([&] { return grouping.count_some(); });
    if (!has_more) break;
    co_await call.sleep(kPauseBetweenScans);
  }
  co_await call.synced();
  v1::GroupTasksResponse response = co_await call.blocking([&] { return grouping.response(); });
  co_return response;
}

Co<v1::CleanTasksResponse> clean_tasks(Call& call, v1::CleanTasksRequest& request) {
  require_ids_or_filter(request);
  co_await call.synced();
  std::optional<service::Cleaning> cleaning;
  co_await call.blocking(
      [&] { cleaning.emplace(call.service.cleaning_parts(), *call.caller, request); });
  const std::string filter = printable(as_message(request.filter().ShortDebugString()));
  call.log_action(request.has_filter() ? "is removing ended tasks by the filter {" + filter + "}"
                                       : fmt::format("is removing {} tasks", request.ids_size()));
  const std::function<void()> wake = call.waker();
  while (cleaning->has_more()) {
    service::StoreJobPtr job = co_await call.blocking([&] { return cleaning->remove_some(wake); });
    co_await await_job(call, std::move(job));
    if (cleaning->has_more()) co_await call.sleep(kPauseBetweenScans);
  }
  co_return cleaning->response();
}

Co<> back_up(Call& call, v1::BackupRequest& /*request*/) {
  call.caller->require_every_pool();
  service::Backup backup(call.service.backup_parts(), call.service.settings()->state_dir);
  call.log_action("asked for a backup");
  co_await call.synced();
  service::StoreJobPtr job = backup.copy_database(call.waker());
  co_await await_job(call, std::move(job));
  co_await call.blocking([&] { backup.list_files(); });
  for (;;) {
    v1::BackupResponse piece;
    const bool has_piece = co_await call.blocking([&] { return backup.read(piece); });
    if (!has_piece) break;
    co_await call.write(piece);
  }
}

}  // namespace

void add_history_routes(Routes& routes) {
  routes["/poold.v1.TaskService/GroupTasks"] = {v1::ROLE_VIEWER, Span::kBrief,
                                                with_request(&group_tasks)};
  routes["/poold.v1.TaskService/CleanTasks"] = {v1::ROLE_SUBMITTER, Span::kBrief,
                                                with_request(&clean_tasks)};
  routes["/poold.v1.DaemonService/Backup"] = {v1::ROLE_ADMIN, Span::kOpenEnded,
                                              with_request(&back_up)};
}

}  // namespace poold::rpc
