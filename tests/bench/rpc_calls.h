#pragma once

#include <grpcpp/grpcpp.h>

#include <chrono>
#include <cstdio>
#include <functional>

#include "poold/v1/pool_service.grpc.pb.h"
#include "poold/v1/task_service.grpc.pb.h"

// Checked calls, and the tasks that rpc_load submits.
namespace bench {

namespace v1 = poold::v1;
using Tasks = v1::TaskService::Stub;
using Pools = v1::PoolService::Stub;
using Channel = std::shared_ptr<grpc::Channel>;
using Clock = std::chrono::steady_clock;

inline constexpr const char* kPayload = "sixteen bytes...";

inline void require(bool holds, const std::string& complaint) {
  if (holds) return;
  std::fprintf(stderr, "rpc_load: %s\n", complaint.c_str());
  std::_Exit(1);
}

inline double seconds_for(const std::function<void()>& work) {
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

inline v1::TaskSpec echo_call() {
  v1::TaskSpec spec;
  spec.mutable_call()->set_handler("echo");
  spec.mutable_call()->set_payload(kPayload);
  return spec;
}

inline v1::TaskSpec small_command(long number) {
  v1::TaskSpec spec;
  spec.mutable_command()->add_argv("gzip");
  spec.mutable_command()->add_argv("/srv/photos/" + std::to_string(number) + ".raw");
  return spec;
}

}  // namespace bench
