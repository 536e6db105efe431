#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace grpc {
class Alarm;
class CompletionQueue;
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

  void start(grpc::CompletionQueue& queue);
  // Thread-safe. Actions run in order.
  void post(std::function<void()> action);

  // These are for the loop's thread.
  // Runs the action once the sockets have been polled. gRPC does not look at them while it has
  // events at hand, so a call that always has another message would starve the rest.
  void defer(std::function<void()> action);
  void after(std::chrono::milliseconds delay, std::function<void()> action);
  // Another thread is likely to post within microseconds, so wait that long before sleeping.
  void expect_post() { expects_post_ = true; }

 private:
  [[noreturn]] void run();
  // Waits for one unless something is deferred. False if there was none.
  bool handle_event();
  void linger();
  void run_posted();

  grpc::CompletionQueue* queue_ = nullptr;
  const std::unique_ptr<grpc::Alarm> alarm_;
  Tag alarm_tag_;
  std::thread thread_;
  std::vector<std::function<void()>> deferred_;
  bool expects_post_ = false;

  std::mutex mutex_;
  // Guarded by mutex_.
  std::vector<std::function<void()>> posted_;
  bool is_polling_ = false;  // Otherwise it will look at posted_ before it polls.
  bool alarm_is_set_ = false;
};

}  // namespace poold::rpc
