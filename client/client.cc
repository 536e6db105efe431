#include "client/client.h"

#include "api/values.h"
#include "client/connection.h"
#include "client/features.h"
#include "poold/v1/console_service.grpc.pb.h"
#include "poold/v1/daemon_service.grpc.pb.h"
#include "poold/v1/node_service.grpc.pb.h"
#include "poold/v1/pool_service.grpc.pb.h"
#include "poold/v1/schedule_service.grpc.pb.h"
#include "poold/v1/task_service.grpc.pb.h"

namespace poold::client {
namespace {

using Daemon = v1::DaemonService::Stub;
using Nodes = v1::NodeService::Stub;
using Pools = v1::PoolService::Stub;
using Schedules = v1::ScheduleService::Stub;
using Tasks = v1::TaskService::Stub;

template <class Stub, class Request, class Response>
using Method = grpc::Status (Stub::*)(grpc::ClientContext*, const Request&, Response*);

// For a request that does no harm if it arrives twice.
template <class Stub, class Request, class Response>
Response repeatable(Connection& connection, Method<Stub, Request, Response> method,
                    const Request& request) {
  Response response;
  connection.with_retries([&](Connection::Try& attempt) {
    return (Stub(attempt.channel).*method)(&attempt.context, request, &response);
  });
  return response;
}

v1::GetHealthRequest health_of_leader() {
  v1::GetHealthRequest request;
  request.set_of_leader(true);
  return request;
}

template <class Stub, class Request, class Response>
Response send_once(Connection& connection, Method<Stub, Request, Response> method,
                   const Request& request) {
  Response response;
  connection.once([&](Connection::Try& attempt) {
    return (Stub(attempt.channel).*method)(&attempt.context, request, &response);
  });
  return response;
}

template <class Stub, class Request, class Response>
Response at_most_once(Connection& connection, Method<Stub, Request, Response> method,
                      const Request& request) {
  // Waits out a restart or an election.
  repeatable(connection, &Daemon::GetHealth, health_of_leader());
  return send_once(connection, method, request);
}

// Until `visit` returns false.
template <class Response, class Visit>
grpc::Status read_all(Connection::Try& attempt,
                      std::unique_ptr<grpc::ClientReader<Response>> reader, Visit visit) {
  for (Response response; reader->Read(&response);) {
    attempt.progressed();
    if (!visit(response)) return grpc::Status::OK;
  }
  return reader->Finish();
}

void add_unfinished(Client& client, const v1::TaskFilter& filter, std::set<std::uint64_t>& ids) {
  v1::ListTasksRequest request;
  *request.mutable_filter() = filter;
  request.set_page_size(UINT32_MAX);
  for (const auto state : {v1::TASK_STATE_WAITING, v1::TASK_STATE_QUEUED, v1::TASK_STATE_RUNNING}) {
    if (filter.states().empty()) request.mutable_filter()->add_states(state);
  }
  client.list(request, [&](const v1::Task& task) {
    if (!is_final(task.state())) ids.insert(task.id());
    return true;
  });
}

}  // namespace

Client::Client(Options options) : connection_(std::make_unique<Connection>(std::move(options))) {}

Client::~Client() = default;

v1::Task Client::submit(v1::SubmitTaskRequest request, std::string* warning) {
  require_support(*connection_, request.spec());
  if (request.spec().request_id().empty()) request.mutable_spec()->set_request_id(new_request_id());
  v1::SubmitTaskResponse response = repeatable(*connection_, &Tasks::SubmitTask, request);
  if (warning != nullptr) *warning = response.warning();
  return std::move(*response.mutable_task());
}

std::uint64_t Client::start(v1::TaskSpec spec, bool wait_for_room, std::string* warning) {
  require_support(*connection_, spec);
  if (spec.request_id().empty()) spec.set_request_id(new_request_id());
  v1::SubmitTasksRequest request;
  *request.add_specs() = std::move(spec);
  request.set_wait_for_room(wait_for_room);
  v1::SubmitTasksResponse response;
  connection_->with_retries([&](Connection::Try& attempt) {
    const auto stream = Tasks(attempt.channel).SubmitTasks(&attempt.context);
    stream->WriteLast(request, {});
    return stream->Read(&response) ? grpc::Status::OK : stream->Finish();
  });
  const v1::Receipt& receipt = response.receipts().at(0);
  if (receipt.has_error()) throw Error(receipt.error());
  if (warning != nullptr) *warning = receipt.warning();
  return receipt.id();
}

v1::Task Client::get(std::uint64_t id) {
  v1::GetTaskRequest request;
  request.set_id(id);
  return std::move(*repeatable(*connection_, &Tasks::GetTask, request).mutable_task());
}

void Client::list(v1::ListTasksRequest request, const std::function<bool(const v1::Task&)>& visit) {
  do {
    const v1::ListTasksResponse page = call(request);
    if (!std::all_of(page.tasks().begin(), page.tasks().end(), visit)) return;
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
}

void Client::wait(const std::vector<std::uint64_t>& ids,
                  const std::function<void(const v1::Task&)>& on_end, Deadline deadline) {
  std::set<std::uint64_t> remaining(ids.begin(), ids.end());
  const auto wait_for_some = [&](Connection::Try& attempt) {
    v1::WaitTasksRequest request;
    for (auto id = remaining.begin();
         id != remaining.end() && request.ids_size() < kMostItemsPerRequest; ++id) {
      request.add_ids(*id);
    }
    return read_all(attempt, Tasks(attempt.channel).WaitTasks(&attempt.context, request),
                    [&](const auto& response) {
                      for (const v1::Task& task : response.tasks()) {
                        remaining.erase(task.id());
                        on_end(task);
                      }
                      return true;
                    });
  };
  while (!remaining.empty()) connection_->with_retries(wait_for_some, deadline);
}

void Client::wait_matching(const v1::TaskFilter& filter,
                           const std::function<void(const std::set<std::uint64_t>&)>& on_selected,
                           const std::function<void(const v1::Task&)>& on_end, Deadline deadline) {
  require_support(*connection_, filter);
  v1::WaitTasksRequest request;
  *request.mutable_filter() = filter;
  std::set<std::uint64_t> owed;
  bool has_selected = false;
  // A selection that was cut short is made again. After a whole one, only its ids are waited for.
  const auto select_and_wait = [&](Connection::Try& attempt) {
    if (has_selected) return grpc::Status::OK;
    std::optional<std::uint64_t> ids_to_come;
    const auto take = [&](const v1::WaitTasksResponse& response) {
      if (!ids_to_come && response.has_selected_count()) ids_to_come = response.selected_count();
      if (ids_to_come && !has_selected) {
        owed.insert(response.selected_ids().begin(), response.selected_ids().end());
        *ids_to_come -= response.selected_ids_size();
        has_selected = *ids_to_come == 0;
        if (has_selected) on_selected(owed);
      }
      for (const v1::Task& task : response.tasks()) {
        if (owed.erase(task.id()) > 0) on_end(task);
      }
      return true;
    };
    return read_all(attempt, Tasks(attempt.channel).WaitTasks(&attempt.context, request), take);
  };
  connection_->with_retries(select_and_wait, deadline);
  if (!has_selected) {
    // Release 1.0 ignores the filter, and ends the call as if nothing were unfinished.
    add_unfinished(*this, filter, owed);
    on_selected(owed);
  }
  wait({owed.begin(), owed.end()}, on_end, deadline);
}

void Client::read_output(v1::ReadOutputRequest request,
                         const std::function<void(const v1::ReadOutputResponse&)>& on_output) {
  connection_->with_retries([&](Connection::Try& attempt) {
    return read_all(attempt, Tasks(attempt.channel).ReadOutput(&attempt.context, request),
                    [&](const auto& response) {
                      request.set_attempt(response.attempt());
                      request.set_offset(response.next_offset());
                      request.clear_tail_lines();
                      on_output(response);
                      return !response.has_result();
                    });
  });
}

void Client::back_up(const std::function<void(const v1::BackupResponse&)>& on_piece) {
  call(v1::GetHealthRequest());  // Waits out a restart.
  connection_->once([&](Connection::Try& attempt) {
    return read_all(attempt, Daemon(attempt.channel).Backup(&attempt.context, {}),
                    [&](const auto& piece) {
                      on_piece(piece);
                      return true;
                    });
  });
}

void Client::watch_stats(const v1::WatchStatsRequest& request,
                         const std::function<bool(const v1::WatchStatsResponse&)>& on_stats) {
  connection_->with_retries([&](Connection::Try& attempt) {
    return read_all(attempt, Pools(attempt.channel).WatchStats(&attempt.context, request),
                    on_stats);
  });
}

v1::ListTasksResponse Client::call(const v1::ListTasksRequest& request) {
  require_support(*connection_, request);
  return repeatable(*connection_, &Tasks::ListTasks, request);
}
v1::GroupTasksResponse Client::call(const v1::GroupTasksRequest& request) {
  return repeatable(*connection_, &Tasks::GroupTasks, request);
}
v1::CleanTasksResponse Client::call(const v1::CleanTasksRequest& request) {
  return repeatable(*connection_, &Tasks::CleanTasks, request);
}
v1::ExplainTaskResponse Client::call(const v1::ExplainTaskRequest& request) {
  return repeatable(*connection_, &Tasks::ExplainTask, request);
}
v1::CancelTasksResponse Client::call(const v1::CancelTasksRequest& request) {
  require_support(*connection_, request.filter());
  return repeatable(*connection_, &Tasks::CancelTasks, request);
}
v1::EditTasksResponse Client::call(const v1::EditTasksRequest& request) {
  require_support(*connection_, request.edit());
  return repeatable(*connection_, &Tasks::EditTasks, request);
}
v1::RetryTasksResponse Client::call(const v1::RetryTasksRequest& request) {
  require_support(*connection_, request.filter());
  require_support(*connection_, request.edit());
  return at_most_once(*connection_, &Tasks::RetryTasks, request);
}
v1::CreatePoolResponse Client::call(const v1::CreatePoolRequest& request) {
  require_support(*connection_, request.config());
  return at_most_once(*connection_, &Pools::CreatePool, request);
}
v1::UpdatePoolResponse Client::call(const v1::UpdatePoolRequest& request) {
  require_support(*connection_, request.config());
  return repeatable(*connection_, &Pools::UpdatePool, request);
}
v1::DeletePoolResponse Client::call(const v1::DeletePoolRequest& request) {
  return at_most_once(*connection_, &Pools::DeletePool, request);
}
v1::PausePoolResponse Client::call(const v1::PausePoolRequest& request) {
  return repeatable(*connection_, &Pools::PausePool, request);
}
v1::ResumePoolResponse Client::call(const v1::ResumePoolRequest& request) {
  return repeatable(*connection_, &Pools::ResumePool, request);
}
v1::PrestartPoolResponse Client::call(const v1::PrestartPoolRequest& request) {
  return repeatable(*connection_, &Pools::PrestartPool, request);
}
v1::GetStatsResponse Client::call(const v1::GetStatsRequest& request) {
  return repeatable(*connection_, &Pools::GetStats, request);
}
v1::ShutdownResponse Client::call(const v1::ShutdownRequest& request) {
  return repeatable(*connection_, &Pools::Shutdown, request);
}
v1::ShutdownNowResponse Client::call(const v1::ShutdownNowRequest& request) {
  return repeatable(*connection_, &Pools::ShutdownNow, request);
}
v1::AwaitTerminationResponse Client::call(const v1::AwaitTerminationRequest& request) {
  return repeatable(*connection_, &Pools::AwaitTermination, request);
}
v1::GetHealthResponse Client::call(const v1::GetHealthRequest& request) {
  const v1::GetHealthResponse first = repeatable(*connection_, &Daemon::GetHealth, request);
  v1::GetHealthResponse leader;
  const bool has_leader =
      first.standby() && connection_->has_several_addresses() &&
      connection_->try_each([&](Connection::Try& attempt) {
        return Daemon(attempt.channel).GetHealth(&attempt.context, health_of_leader(), &leader);
      });
  return has_leader ? leader : first;
}
v1::GetCallerResponse Client::call(const v1::GetCallerRequest& request) {
  return repeatable(*connection_, &Daemon::GetCaller, request);
}
v1::OpenConsoleResponse Client::call(const v1::OpenConsoleRequest& request) {
  return repeatable(*connection_, &v1::ConsoleService::Stub::OpenConsole, request);
}
v1::ReloadResponse Client::call(const v1::ReloadRequest& request) {
  if (connection_->has_several_addresses()) {
    repeatable(*connection_, &Daemon::GetHealth, health_of_leader());
  }
  return repeatable(*connection_, &Daemon::Reload, request);
}
v1::RollHandlerResponse Client::call(const v1::RollHandlerRequest& request) {
  return repeatable(*connection_, &Daemon::RollHandler, request);
}
v1::RestartResponse Client::call(const v1::RestartRequest& request) {
  repeatable(*connection_, &Daemon::GetHealth,
             connection_->has_several_addresses() ? health_of_leader() : v1::GetHealthRequest());
  return send_once(*connection_, &Daemon::Restart, request);
}
v1::CreateTokenResponse Client::call(const v1::CreateTokenRequest& request) {
  return at_most_once(*connection_, &Daemon::CreateToken, request);
}
v1::ListTokensResponse Client::call(const v1::ListTokensRequest& request) {
  return repeatable(*connection_, &Daemon::ListTokens, request);
}
v1::RevokeTokenResponse Client::call(const v1::RevokeTokenRequest& request) {
  return at_most_once(*connection_, &Daemon::RevokeToken, request);
}
v1::ListNodesResponse Client::call(const v1::ListNodesRequest& request) {
  return repeatable(*connection_, &Nodes::ListNodes, request);
}
v1::DrainNodeResponse Client::call(const v1::DrainNodeRequest& request) {
  return repeatable(*connection_, &Nodes::DrainNode, request);
}
v1::ResumeNodeResponse Client::call(const v1::ResumeNodeRequest& request) {
  return repeatable(*connection_, &Nodes::ResumeNode, request);
}
v1::RemoveNodeResponse Client::call(const v1::RemoveNodeRequest& request) {
  return at_most_once(*connection_, &Nodes::RemoveNode, request);
}
v1::CreateScheduleResponse Client::call(const v1::CreateScheduleRequest& request) {
  return at_most_once(*connection_, &Schedules::CreateSchedule, request);
}
v1::GetScheduleResponse Client::call(const v1::GetScheduleRequest& request) {
  return repeatable(*connection_, &Schedules::GetSchedule, request);
}
v1::ListSchedulesResponse Client::call(const v1::ListSchedulesRequest& request) {
  return repeatable(*connection_, &Schedules::ListSchedules, request);
}
v1::PauseScheduleResponse Client::call(const v1::PauseScheduleRequest& request) {
  return repeatable(*connection_, &Schedules::PauseSchedule, request);
}
v1::ResumeScheduleResponse Client::call(const v1::ResumeScheduleRequest& request) {
  return repeatable(*connection_, &Schedules::ResumeSchedule, request);
}
v1::RunScheduleResponse Client::call(const v1::RunScheduleRequest& request) {
  return at_most_once(*connection_, &Schedules::RunSchedule, request);
}
v1::DeleteScheduleResponse Client::call(const v1::DeleteScheduleRequest& request) {
  return at_most_once(*connection_, &Schedules::DeleteSchedule, request);
}
v1::PreviewScheduleResponse Client::call(const v1::PreviewScheduleRequest& request) {
  return repeatable(*connection_, &Schedules::PreviewSchedule, request);
}

}  // namespace poold::client
