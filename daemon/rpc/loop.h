#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace grpc {
class Alarm;
class ServerCompletionQueue;
}  // namespace grpc

namespace poold::rpc {

// What a completion queue's tags point to.
struct Tag {
  void (*complete)(void* owner, bool ok);
  void* owner;
};

// The one thread that polls gRPC and runs every call's coroutine. It must never block.
// (gRPC's callback API stalls after an idle second, and its synchronous API costs a thread for
// each open call.) It lives as long as the process.
class Loop {
 public:
  Loop();
  ~Loop();

  void start(grpc::ServerCompletionQueue& queue);
  // Thread-safe. Actions run in order.
  void post(std::function<void()> action);

 private:
  void run();
  void run_posted();

  grpc::ServerCompletionQueue* queue_ = nullptr;
  const std::unique_ptr<grpc::Alarm> alarm_;
  Tag alarm_tag_;
  std::thread thread_;

  std::mutex mutex_;
  // Guarded by mutex_.
  std::vector<std::function<void()>> posted_;
  bool is_polling_ = false;  // Otherwise it will look at posted_ before it polls.
  bool alarm_is_set_ = false;
};

}  // namespace poold::rpc
