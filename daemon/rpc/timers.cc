#include "rpc/timers.h"

#include <pthread.h>

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/steady_timer.hpp>
#include <thread>

namespace poold::rpc {

struct Timers::Loop {
  asio::io_context io;
  asio::steady_timer first_timer{io};  // Opens Asio's descriptors while there are some to be had.
  asio::executor_work_guard<asio::io_context::executor_type> keep_running{io.get_executor()};
  std::jthread thread{[this] {
    pthread_setname_np(pthread_self(), "rpc-timers");
    io.run();
  }};
};

Timers::Timers() : loop_(std::make_unique<Loop>()) {}

Timers::~Timers() { loop_->io.stop(); }

Cleanup Timers::after(Duration delay, std::function<void()> action) {
  auto timer = std::make_shared<asio::steady_timer>(loop_->io, delay);
  timer->async_wait([action = std::move(action)](const asio::error_code& cancelled) {
    if (!cancelled) action();
  });
  return Cleanup([timer] { timer->cancel(); });
}

}  // namespace poold::rpc
