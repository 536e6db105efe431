#include "poolctl/batch/renewals.h"

#include <grpcpp/support/status_code_enum.h>

namespace poold::ctl {
namespace {

constexpr auto kStopCheckInterval = std::chrono::milliseconds(500);
// As much as the daemon puts in a stream's result.
constexpr std::uint64_t kLargestInlineOutput = 16 << 10;

// In the form that a stream gives.
v1::TaskResult result_of(client::Client& daemon, const v1::Task& ended) {
  v1::ReadOutputRequest request;
  request.set_id(ended.id());
  if (!ended.attempts().empty() && ended.attempts().rbegin()->output_bytes() > kLargestInlineOutput)
    request.set_offset(UINT64_MAX);
  v1::TaskResult result;
  daemon.read_output(request, [&](const v1::ReadOutputResponse& response) {
    result.mutable_output()->MergeFrom(response.chunks());
    result.MergeFrom(response.result());
  });
  return result;
}

}  // namespace

Renewals::Renewals(client::Client& daemon, const std::string& batch) {
  v1::ListTasksRequest request;
  (*request.mutable_filter()->mutable_labels())["batch"] = batch;
  request.set_page_size(UINT32_MAX);
  daemon.list(request, [this](const v1::Task& task) {
    if (task.retry_of() != 0) renewal_of_[task.retry_of()] = task.id();
    return true;
  });
}

std::uint64_t Renewals::latest_of(std::uint64_t id) const {
  while (has(id)) id = renewal_of_.at(id);
  return id;
}

std::optional<v1::TaskResult> await_result(client::Client& daemon, std::uint64_t id,
                                           const std::atomic<bool>& stop) {
  std::optional<v1::Task> ended;
  while (!ended && !stop) {
    try {
      daemon.wait(
          {id}, [&](const v1::Task& task) { ended = task; },
          std::chrono::steady_clock::now() + kStopCheckInterval);
    } catch (const client::Error& error) {
      if (error.code() != grpc::DEADLINE_EXCEEDED) throw;
    }
  }
  return ended ? std::optional(result_of(daemon, *ended)) : std::nullopt;
}

}  // namespace poold::ctl
