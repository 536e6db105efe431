#include "rpc/loop.h"

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>
#include <pthread.h>

namespace poold::rpc {
namespace {

constexpr int kMostLooksBeforeDeferred = 64;
// About what sleeping and being woken would cost.
constexpr auto kLinger = std::chrono::microseconds(40);

}  // namespace

Loop::Loop() : alarm_(std::make_unique<grpc::Alarm>()), alarm_tag_{nullptr, this} {}

Loop::~Loop() = default;

void Loop::start(grpc::CompletionQueue& queue) {
  queue_ = &queue;
  thread_ = std::thread([this] {
    pthread_setname_np(pthread_self(), "rpc");
    run();
  });
}

void Loop::post(std::function<void()> action) {
  std::unique_lock lock(mutex_);
  posted_.push_back(std::move(action));
  if (!is_polling_ || std::exchange(alarm_is_set_, true)) return;
  lock.unlock();
  alarm_->Set(queue_, gpr_time_0(GPR_CLOCK_MONOTONIC), &alarm_tag_);
}

void Loop::defer(std::function<void()> action) { deferred_.push_back(std::move(action)); }

void Loop::after(std::chrono::milliseconds delay, std::function<void()> action) {
  struct Timer {
    std::function<void()> action;
    grpc::Alarm alarm;
    Tag tag{[](void* self, bool) { std::unique_ptr<Timer>(static_cast<Timer*>(self))->action(); },
            this};
  };
  auto* timer = new Timer{std::move(action)};
  timer->alarm.Set(queue_, gpr_time_from_millis(delay.count(), GPR_TIMESPAN), &timer->tag);
}

void Loop::run() {
  for (;;) {
    while (deferred_.empty()) handle_event();
    // The first look that finds nothing may only have used up a stale wake-up, without polling.
    for (int looks = 0, in_vain = 0; in_vain < 2 && looks < kMostLooksBeforeDeferred; ++looks) {
      in_vain = handle_event() ? 0 : in_vain + 1;
    }
    for (const auto& action : std::exchange(deferred_, {})) action();
  }
}

bool Loop::handle_event() {
  if (std::exchange(expects_post_, false)) linger();
  run_posted();
  void* completed = nullptr;
  bool ok = false;
  queue_->AsyncNext(
      &completed, &ok,
      deferred_.empty() ? gpr_inf_future(GPR_CLOCK_MONOTONIC) : gpr_time_0(GPR_CLOCK_MONOTONIC));
  const auto* tag = static_cast<Tag*>(completed);
  {
    const std::lock_guard lock(mutex_);
    is_polling_ = false;
    if (tag == &alarm_tag_) alarm_is_set_ = false;
  }
  if (tag != nullptr && tag != &alarm_tag_) tag->complete(tag->owner, ok);
  return tag != nullptr;
}

void Loop::linger() {
  const auto until = std::chrono::steady_clock::now() + kLinger;
  do {
    std::this_thread::yield();  // The other thread may need this core.
    if (const std::lock_guard lock(mutex_); !posted_.empty()) return;
  } while (std::chrono::steady_clock::now() < until);
}

// What these actions post in turn waits for the next round, so that gRPC's events get theirs.
void Loop::run_posted() {
  std::unique_lock lock(mutex_);
  for (int round = 0; round < 2 && !posted_.empty(); ++round) {
    const std::vector<std::function<void()>> actions = std::exchange(posted_, {});
    lock.unlock();
    for (const auto& action : actions) action();
    lock.lock();
  }
  is_polling_ = true;
  if (posted_.empty()) return;
  lock.unlock();
  post([] {});
}

}  // namespace poold::rpc
