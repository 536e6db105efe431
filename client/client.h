#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "poold/v1/console_service.pb.h"
#include "poold/v1/daemon_service.pb.h"
#include "poold/v1/error.pb.h"
#include "poold/v1/node_service.pb.h"
#include "poold/v1/pool_service.pb.h"
#include "poold/v1/schedule_service.pb.h"
#include "poold/v1/task_service.pb.h"

namespace poold::client {

struct Options {
  // From POOLD_ADDR, POOLD_CA_CERT and POOLD_TOKEN. The address is otherwise the local one.
  static Options from_environment();
  // The user's socket, or the system's for a user who has no daemon state of their own.
  static std::string local_address();

  std::string address;  // "unix:PATH", or "HOST:PORT,..." to try each in turn.
  std::string ca_cert;  // A PEM file. Empty trusts the system's authorities.
  std::string token;
  // How long to keep trying while the server restarts.
  std::chrono::milliseconds reconnect_for = std::chrono::seconds(60);
  // Acts under the token on a Unix socket too, where one is otherwise an admin.
  bool use_token_on_socket = false;
  std::string ca_cert_pem{};  // If not empty, it stands in for what `ca_cert` holds.
};

// A request that the daemon refused, or that did not reach it.
class Error : public std::runtime_error {
 public:
  Error(int code, v1::Error details)
      : std::runtime_error(details.message()), code_(code), details_(std::move(details)) {}
  explicit Error(const v1::Error& details);

  int code() const { return code_; }  // A grpc::StatusCode.
  const v1::Error& details() const { return details_; }

 private:
  int code_;
  v1::Error details_;
};

// Unique, and rising with time, which keeps the daemon's index of them compact.
std::string new_request_id();

class Connection;

// A daemon's API; the .proto files describe the requests. Thread-safe. Calls block, throw Error,
// and carry on across a restart of the server without repeating or missing anything. A request with
// a setting that the daemon is too old for is refused with UNKNOWN_METHOD, not sent.
//
// Where servers share a store, calls go to the one that leads. Only with a single address are
// health, reload and restart meant for that very server.
class Client {
 public:
  using Deadline = std::optional<std::chrono::steady_clock::time_point>;

  // Connects on first use. Throws std::runtime_error if the certificate cannot be read.
  explicit Client(Options options = Options::from_environment());
  ~Client();

  // These two give the spec a request id if it has none. `warning` gets the daemon's, or is
  // emptied.
  v1::Task submit(v1::SubmitTaskRequest request, std::string* warning = nullptr);
  // Returns as soon as the task has an id, even under caller_runs.
  std::uint64_t start(v1::TaskSpec spec, bool wait_for_room = false,
                      std::string* warning = nullptr);

  v1::Task get(std::uint64_t id);
  // Goes through the pages until `visit` returns false.
  void list(v1::ListTasksRequest request, const std::function<bool(const v1::Task&)>& visit);
  // Gives each task to `on_end` once.
  void wait(const std::vector<std::uint64_t>& ids,
            const std::function<void(const v1::Task&)>& on_end, Deadline deadline = {});
  // Likewise for the unfinished tasks that match, missing none that leaves the history as it ends.
  // Their ids go to `on_selected` first, once.
  void wait_matching(const v1::TaskFilter& filter,
                     const std::function<void(const std::set<std::uint64_t>&)>& on_selected,
                     const std::function<void(const v1::Task&)>& on_end, Deadline deadline = {});
  void read_output(v1::ReadOutputRequest request,
                   const std::function<void(const v1::ReadOutputResponse&)>& on_output);
  // The pieces make a whole backup only if this returns. It does not carry on across a restart.
  void back_up(const std::function<void(const v1::BackupResponse&)>& on_piece);
  // Until `on_stats` returns false.
  void watch_stats(const v1::WatchStatsRequest& request,
                   const std::function<bool(const v1::WatchStatsResponse&)>& on_stats);

  v1::ListTasksResponse call(const v1::ListTasksRequest& request);
  v1::GroupTasksResponse call(const v1::GroupTasksRequest& request);
  v1::CleanTasksResponse call(const v1::CleanTasksRequest& request);
  v1::ExplainTaskResponse call(const v1::ExplainTaskRequest& request);
  v1::CancelTasksResponse call(const v1::CancelTasksRequest& request);
  v1::EditTasksResponse call(const v1::EditTasksRequest& request);
  v1::RetryTasksResponse call(const v1::RetryTasksRequest& request);
  v1::CreatePoolResponse call(const v1::CreatePoolRequest& request);
  v1::UpdatePoolResponse call(const v1::UpdatePoolRequest& request);
  v1::DeletePoolResponse call(const v1::DeletePoolRequest& request);
  v1::PausePoolResponse call(const v1::PausePoolRequest& request);
  v1::ResumePoolResponse call(const v1::ResumePoolRequest& request);
  v1::PrestartPoolResponse call(const v1::PrestartPoolRequest& request);
  v1::GetStatsResponse call(const v1::GetStatsRequest& request);
  v1::ShutdownResponse call(const v1::ShutdownRequest& request);
  v1::ShutdownNowResponse call(const v1::ShutdownNowRequest& request);
  v1::AwaitTerminationResponse call(const v1::AwaitTerminationRequest& request);
  v1::GetHealthResponse call(const v1::GetHealthRequest& request);
  v1::GetCallerResponse call(const v1::GetCallerRequest& request);
  v1::OpenConsoleResponse call(const v1::OpenConsoleRequest& request);
  v1::ReloadResponse call(const v1::ReloadRequest& request);
  v1::RollHandlerResponse call(const v1::RollHandlerRequest& request);
  v1::RestartResponse call(const v1::RestartRequest& request);
  v1::CreateTokenResponse call(const v1::CreateTokenRequest& request);
  v1::ListTokensResponse call(const v1::ListTokensRequest& request);
  v1::RevokeTokenResponse call(const v1::RevokeTokenRequest& request);
  v1::ListNodesResponse call(const v1::ListNodesRequest& request);
  v1::DrainNodeResponse call(const v1::DrainNodeRequest& request);
  v1::ResumeNodeResponse call(const v1::ResumeNodeRequest& request);
  v1::RemoveNodeResponse call(const v1::RemoveNodeRequest& request);
  v1::CreateScheduleResponse call(const v1::CreateScheduleRequest& request);
  v1::GetScheduleResponse call(const v1::GetScheduleRequest& request);
  v1::ListSchedulesResponse call(const v1::ListSchedulesRequest& request);
  v1::PauseScheduleResponse call(const v1::PauseScheduleRequest& request);
  v1::ResumeScheduleResponse call(const v1::ResumeScheduleRequest& request);
  v1::RunScheduleResponse call(const v1::RunScheduleRequest& request);
  v1::DeleteScheduleResponse call(const v1::DeleteScheduleRequest& request);
  v1::PreviewScheduleResponse call(const v1::PreviewScheduleRequest& request);

 private:
  friend class Batch;

  const std::unique_ptr<Connection> connection_;
};

}  // namespace poold::client
