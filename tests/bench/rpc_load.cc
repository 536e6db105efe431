// rpc_load ADDRESS WORK COUNT: does the work over gRPC, checks each answer, and prints its figures.
// The bare server and poold get the same client code around the same payloads.

#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <future>
#include <random>
#include <thread>

#include "api/grpc_tuning.h"
#include "echo.grpc.pb.h"
#include "poold/v1/pool_service.grpc.pb.h"
#include "poold/v1/task_service.grpc.pb.h"

namespace {

namespace v1 = poold::v1;
using Channel = std::shared_ptr<grpc::Channel>;
using Clock = std::chrono::steady_clock;

constexpr int kItemsPerMessage = 100;
constexpr const char* kPayload = "sixteen bytes...";

void require(bool holds, const std::string& complaint) {
  if (holds) return;
  std::fprintf(stderr, "rpc_load: %s\n", complaint.c_str());
  std::_Exit(1);
}

double seconds_for(const std::function<void()>& work) {
  const Clock::time_point start = Clock::now();
  work();
  return std::chrono::duration<double>(Clock::now() - start).count();
}

template <class Stub, class Request, class Response>
Response call(Stub& stub,
              grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
              const Request& request) {
  grpc::ClientContext context;
  Response response;
  const grpc::Status status = (stub.*method)(&context, request, &response);
  require(status.ok(), status.error_message());
  return response;
}

// `count_good` says how many right answers a response has.
template <class Request, class Response, class Count>
void stream_items(grpc::ClientReaderWriter<Request, Response>& stream, const Request& request,
                  long items, Count count_good) {
  const std::jthread writer([&] {
    for (long sent = 0; sent < items && stream.Write(request);) sent += kItemsPerMessage;
    stream.WritesDone();
  });
  long good = 0;
  for (Response response; stream.Read(&response);) good += count_good(response);
  require(good == items, "only " + std::to_string(good) + " answers were right");
}

v1::TaskSpec echo_call() {
  v1::TaskSpec spec;
  spec.mutable_call()->set_handler("echo");
  spec.mutable_call()->set_payload(kPayload);
  return spec;
}

v1::TaskSpec small_command(long number) {
  v1::TaskSpec spec;
  spec.mutable_command()->add_argv("gzip");
  spec.mutable_command()->add_argv("/srv/photos/" + std::to_string(number) + ".raw");
  return spec;
}

void bare_stream(const Channel& channel, long items) {
  bench::Items request;
  for (int i = 0; i < kItemsPerMessage; ++i) request.add_payloads(kPayload);
  grpc::ClientContext context;
  stream_items(*bench::Echo::Stub(channel).Stream(&context), request, items,
               [](const bench::Items& response) {
                 return std::count(response.payloads().begin(), response.payloads().end(),
                                   kPayload);
               });
}

void poold_stream(const Channel& channel, long items) {
  v1::SubmitTasksRequest request;
  request.set_wait_for_room(true);
  request.set_wait_for_result(true);
  for (int i = 0; i < kItemsPerMessage; ++i) *request.add_specs() = echo_call();
  grpc::ClientContext context;
  stream_items(*v1::TaskService::Stub(channel).SubmitTasks(&context), request, items,
               [](const auto& response) {
                 return std::count_if(response.results().begin(), response.results().end(),
                                      [](const v1::TaskResult& result) {
                                        return result.state() == v1::TASK_STATE_SUCCEEDED &&
                                               result.result() == kPayload;
                                      });
               });
}

void queue_commands(const Channel& channel, long items) {
  v1::SubmitTasksRequest request;
  for (int i = 0; i < kItemsPerMessage; ++i) *request.add_specs() = small_command(i);
  grpc::ClientContext context;
  stream_items(*v1::TaskService::Stub(channel).SubmitTasks(&context), request, items,
               [](const auto& response) {
                 return std::count_if(response.receipts().begin(), response.receipts().end(),
                                      [](const v1::Receipt& receipt) { return receipt.has_id(); });
               });
}

void bare_unary(const Channel& channel, long items) {
  bench::Echo::Stub stub(channel);
  bench::Items request;
  request.add_payloads(kPayload);
  while (items-- > 0)
    require(call(stub, &bench::Echo::Stub::Once, request).payloads(0) == kPayload,
            "a wrong answer");
}

void poold_unary(const Channel& channel, long items) {
  v1::TaskService::Stub stub(channel);
  v1::SubmitTaskRequest request;
  *request.mutable_spec() = echo_call();
  request.set_wait_for_result(true);
  while (items-- > 0) {
    require(call(stub, &v1::TaskService::Stub::SubmitTask, request).task().result() == kPayload,
            "a wrong answer");
  }
}

void print_percentile(double fraction, int calls, const std::function<void()>& one_call) {
  std::vector<double> seconds(calls);
  for (double& time : seconds) time = seconds_for(one_call);
  std::sort(seconds.begin(), seconds.end());
  std::printf("%g\n", seconds[static_cast<std::size_t>(fraction * calls)]);
}

// The median seconds of submit, show, stats and list, in a daemon that has this many tasks.
void time_requests(const Channel& channel, long tasks) {
  constexpr int kCalls = 300;
  using Tasks = v1::TaskService::Stub;
  Tasks stub(channel);
  v1::PoolService::Stub pools(channel);
  std::minstd_rand random(std::random_device{}());
  print_percentile(0.5, kCalls, [&] {
    v1::SubmitTaskRequest request;
    *request.mutable_spec() = small_command(0);
    request.mutable_spec()->set_request_id(std::to_string(Clock::now().time_since_epoch().count()));
    call(stub, &Tasks::SubmitTask, request);
  });
  print_percentile(0.5, kCalls, [&] {
    v1::GetTaskRequest request;
    request.set_id(1 + random() % tasks);
    call(stub, &Tasks::GetTask, request);
  });
  print_percentile(0.5, kCalls, [&] { call(pools, &v1::PoolService::Stub::GetStats, {}); });
  print_percentile(0.5, kCalls, [&] {
    require(call(stub, &Tasks::ListTasks, {}).tasks_size() == 100, "a short page");
  });
}

// Submits calls of a millisecond as fast as they are answered, nearly all to be rejected.
void flood(const Channel& channel, long seconds) {
  v1::SubmitTasksRequest request;
  for (int i = 0; i < kItemsPerMessage; ++i) {
    v1::Call& sleep = *request.add_specs()->mutable_call();
    sleep.set_handler("sleep");
    sleep.set_payload("1ms");
  }
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(seconds));
  const auto stream = v1::TaskService::Stub(channel).SubmitTasks(&context);
  const std::jthread writer([&] {
    while (stream->Write(request)) {
    }
  });
  for (v1::SubmitTasksResponse response; stream->Read(&response);) {
  }
}

// The 99th percentiles of stats and shutdown-now, in seconds, each once the pool is saturated.
void time_controls(const Channel& channel, long rounds) {
  using Pools = v1::PoolService::Stub;
  Pools pools(channel);
  const auto await_saturation = [&] {
    for (v1::Pool pool; pool.stats().queued_count() <= pool.config().queue() * 9 / 10;) {
      pool = call(pools, &Pools::GetStats, {}).pools(0);
    }
  };
  await_saturation();
  print_percentile(0.99, 1000, [&] { call(pools, &Pools::GetStats, {}); });

  v1::CreatePoolRequest revive;
  revive.set_pool("default");
  std::vector<double> seconds(rounds);
  for (double& time : seconds) {
    await_saturation();
    time = seconds_for([&] { call(pools, &Pools::ShutdownNow, {}); });
    call(pools, &Pools::AwaitTermination, {});
    call(pools, &Pools::CreatePool, revive);
  }
  std::sort(seconds.begin(), seconds.end());
  std::printf("%g\n", seconds[(rounds - 1) * 99 / 100]);
}

}  // namespace

int main(int argc, char** argv) {
  poold::turn_off_deadlock_detection();
  require(argc == 4, "give ADDRESS WORK COUNT");
  const Channel channel = grpc::CreateChannel(argv[1], grpc::InsecureChannelCredentials());
  require(channel->WaitForConnected(std::chrono::system_clock::now() + std::chrono::seconds(10)),
          "no server");
  const std::string work = argv[2];
  const long count = std::strtol(argv[3], nullptr, 10);
  using Works = std::map<std::string, void (*)(const Channel&, long)>;
  const Works rated{{"bare-stream", &bare_stream},
                    {"bare-unary", &bare_unary},
                    {"stream", &poold_stream},
                    {"unary", &poold_unary},
                    {"queue", &queue_commands}};
  const Works others{{"requests", &time_requests}, {"flood", &flood}, {"controls", &time_controls}};
  if (const auto found = rated.find(work); found != rated.end()) {
    std::printf("%g\n",
                static_cast<double>(count) / seconds_for([&] { found->second(channel, count); }));
  } else {
    require(others.contains(work), "unknown work");
    others.at(work)(channel, count);
  }
}
