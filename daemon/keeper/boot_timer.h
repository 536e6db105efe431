#pragma once

#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <chrono>
#include <functional>

namespace poold::keeper {

// A reading of CLOCK_BOOTTIME, which goes on counting while the machine is suspended.
using BootTime = std::chrono::nanoseconds;

BootTime boot_time();

// A timer on that clock. For the thread that runs `io`.
class BootTimer {
 public:
  // `on_time` may also be called early. Throws std::system_error.
  BootTimer(asio::io_context& io, std::function<void()> on_time);

  // Replaces the earlier time. For one that has passed, it fires at once.
  void set(BootTime time);

 private:
  void await();

  asio::posix::stream_descriptor timer_;
  const std::function<void()> on_time_;
  std::uint64_t expiries_ = 0;
};

}  // namespace poold::keeper
