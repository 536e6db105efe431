#include "keeper/boot_timer.h"

#include <sys/timerfd.h>

#include "common/posix.h"

namespace poold::keeper {

BootTime boot_time() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return std::chrono::seconds(now.tv_sec) + BootTime(now.tv_nsec);
}

BootTimer::BootTimer(asio::io_context& io, std::function<void()> on_time)
    : timer_(io, check(timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC), "cannot make a timer")),
      on_time_(std::move(on_time)) {
  await();
}

void BootTimer::set(BootTime time) {
  constexpr std::chrono::seconds kSecond(1);
  time = std::max(time, BootTime(1));  // Zero would disarm it.
  const itimerspec once{.it_value = {time / kSecond, (time % kSecond).count()}};
  timerfd_settime(timer_.native_handle(), TFD_TIMER_ABSTIME, &once, nullptr);
}

void BootTimer::await() {
  timer_.async_read_some(asio::buffer(&expiries_, sizeof expiries_),
                         [this](const asio::error_code& closed, std::size_t) {
                           if (closed) return;
                           on_time_();
                           await();
                         });
}

}  // namespace poold::keeper
