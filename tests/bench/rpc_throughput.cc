#include "rpc_throughput.h"

#include <algorithm>
#include <thread>

#include "client/client.h"
#include "echo.grpc.pb.h"

namespace bench {
namespace {

constexpr int kItemsPerMessage = 100;

// `next_request` gives each message to send, and `count_good` says how many right answers a
// response has.
template <class Request, class Response, class Next, class Count>
void stream_items(grpc::ClientReaderWriter<Request, Response>& stream, long items,
                  Next next_request, Count count_good) {
  const std::jthread writer([&] {
    for (long sent = 0; sent < items && stream.Write(next_request());) sent += kItemsPerMessage;
    stream.WritesDone();
  });
  long good = 0;
  for (Response response; stream.Read(&response);) good += count_good(response);
  require(good == items, "only " + std::to_string(good) + " answers were right");
}

void stream_echo_calls(const Channel& channel, long items, bool with_request_ids) {
  v1::SubmitTasksRequest request;
  request.set_wait_for_room(true);
  request.set_wait_for_result(true);
  for (int i = 0; i < kItemsPerMessage; ++i) *request.add_specs() = echo_call();
  const std::string prefix = poold::client::new_request_id() + "-";
  long number = 0;
  const auto next_request = [&]() -> auto& {
    if (!with_request_ids) return request;
    for (v1::TaskSpec& spec : *request.mutable_specs())
      spec.mutable_request_id()->assign(prefix).append(std::to_string(number++));
    return request;
  };
  grpc::ClientContext context;
  stream_items(
      *Tasks(channel).SubmitTasks(&context), items, next_request, [](const auto& response) {
        return std::count_if(
            response.results().begin(), response.results().end(), [](const v1::TaskResult& result) {
              return result.state() == v1::TASK_STATE_SUCCEEDED && result.result() == kPayload;
            });
      });
}

}  // namespace

void bare_stream(const Channel& channel, long items) {
  Items request;
  for (int i = 0; i < kItemsPerMessage; ++i) request.add_payloads(kPayload);
  grpc::ClientContext context;
  stream_items(
      *Echo::Stub(channel).Stream(&context), items, [&]() -> auto& { return request; },
      [](const Items& response) {
        return std::count(response.payloads().begin(), response.payloads().end(), kPayload);
      });
}

void poold_stream(const Channel& channel, long items) {
  stream_echo_calls(channel, items, /*with_request_ids=*/false);
}

void poold_stream_with_request_ids(const Channel& channel, long items) {
  stream_echo_calls(channel, items, /*with_request_ids=*/true);
}

void queue_commands(const Channel& channel, long items) {
  v1::SubmitTasksRequest request;
  for (int i = 0; i < kItemsPerMessage; ++i) *request.add_specs() = small_command(i);
  grpc::ClientContext context;
  stream_items(
      *Tasks(channel).SubmitTasks(&context), items, [&]() -> auto& { return request; },
      [](const auto& response) {
        return std::count_if(response.receipts().begin(), response.receipts().end(),
                             [](const v1::Receipt& receipt) { return receipt.has_id(); });
      });
}

void bare_unary(const Channel& channel, long items) {
  Echo::Stub stub(channel);
  Items request;
  request.add_payloads(kPayload);
  while (items-- > 0)
    require(call(stub, &Echo::Stub::Once, request).payloads(0) == kPayload, "a wrong answer");
}

void poold_unary(const Channel& channel, long items) {
  Tasks stub(channel);
  v1::SubmitTaskRequest request;
  *request.mutable_spec() = echo_call();
  request.set_wait_for_result(true);
  while (items-- > 0) {
    require(call(stub, &Tasks::SubmitTask, request).task().result() == kPayload, "a wrong answer");
  }
}

void flood(const Channel& channel, long seconds) {
  v1::SubmitTasksRequest request;
  for (int i = 0; i < kItemsPerMessage; ++i) {
    v1::Call& sleep = *request.add_specs()->mutable_call();
    sleep.set_handler("sleep");
    sleep.set_payload("1ms");
  }
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(seconds));
  const auto stream = Tasks(channel).SubmitTasks(&context);
  const std::jthread writer([&] {
    while (stream->Write(request)) {
    }
  });
  for (v1::SubmitTasksResponse response; stream->Read(&response);) {
  }
}

}  // namespace bench
