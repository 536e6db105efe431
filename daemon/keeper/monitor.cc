#include "keeper/monitor.h"

#include <fmt/format.h>
#include <pthread.h>

#include <thread>

#include "keeper/channel.h"
#include "keeper/log_sink.h"

namespace poold::keeper {

void Monitor::start(std::function<void()> probe) {
  std::thread([this, probe = std::move(probe)] {
    pthread_setname_np(pthread_self(), "keeper-monitor");
    for (;; std::this_thread::sleep_for(std::chrono::seconds(1))) {
      if (unanswered_since_.load() != kNever) continue;
      unanswered_since_ = Clock::now();
      probe();
    }
  }).detach();
}

void Monitor::answered(const Output& answer) {
  dropped_by_keeper_ = answer.dropped_log_lines();
  unanswered_since_ = kNever;
}

std::string Monitor::why_stuck() const {
  // Starting thousands of commands at once keeps a sound keeper busy for a second or two.
  constexpr auto kPatience = std::chrono::seconds(4);
  const Clock::time_point since = unanswered_since_;
  if (since == kNever || Clock::now() - since < kPatience) return {};
  return fmt::format("the keeper has not answered for {}s, so no command can start or end",
                     (Clock::now() - since) / std::chrono::seconds(1));
}

std::vector<std::string> Monitor::warnings() const {
  std::vector<std::string> warnings;
  if (keeper_version_ < kVersionWithLinger) {
    warnings.push_back(fmt::format(
        "the keeper is from an earlier release: commands get no linger and no umask of their own, "
        "and a server that fails has no fallback; {}",
        kHowToRenewKeeper));
  }
  if (const std::uint64_t dropped = dropped_log_lines() + dropped_by_keeper_; dropped > 0) {
    warnings.push_back(
        fmt::format("{} log lines were dropped, as standard error did not take them", dropped));
  }
  return warnings;
}

}  // namespace poold::keeper
