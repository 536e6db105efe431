#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "keeper/protocol.pb.h"

namespace poold::keeper {

// What the server's health report says about the keeper, and about the log that the two share.
// Thread-safe, and takes no lock. Once started, it must live as long as the process.
class Monitor {
 public:
  explicit Monitor(std::uint32_t keeper_version) : keeper_version_(keeper_version) {}

  // Calls `probe` on a thread of its own, every second while no earlier one is unanswered. It is
  // to send a Peek with an empty key, may block, and must lead to answered().
  void start(std::function<void()> probe);
  void answered(const Output& answer);

  // Empty unless a probe has gone unanswered for seconds.
  std::string why_stuck() const;
  std::vector<std::string> warnings() const;

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr Clock::time_point kNever = Clock::time_point::max();

  const std::uint32_t keeper_version_;
  std::atomic<Clock::time_point> unanswered_since_ = kNever;
  std::atomic<std::uint64_t> dropped_by_keeper_ = 0;
};

}  // namespace poold::keeper
