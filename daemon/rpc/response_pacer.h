#pragma once

#include <algorithm>
#include <utility>

#include "model/progress.h"

namespace poold::rpc {

// A message costs both ends more than many small tasks do. So on a busy stream, the next response
// waits for more to send. This says how long. Not thread-safe.
class ResponsePacer {
 public:
  void note_request(std::size_t specs) { specs_since_response_ += specs; }

  Duration pause_after_response(std::size_t results, std::uint64_t results_owed, model::Time now) {
    const Duration elapsed = std::min<Duration>(now - std::exchange(latest_, now), kLongestPause);
    const std::size_t specs = std::exchange(specs_since_response_, 0);
    // A client that keeps sending is not waiting for the answers.
    const Duration for_sender = specs < kManySpecs
                                    ? Duration()
                                    : std::min<Duration>(specs * kPausePerSpec, kLongestForSender);
    if (results_owed < kManyResults) return for_sender;
    // One that does wait has refilled its window long before a quarter of it has ended.
    const Duration for_quarter = elapsed * (results_owed / 4) / std::max<std::size_t>(results, 1);
    return std::max(for_sender, std::min(for_quarter, kLongestPause));
  }

 private:
  static constexpr std::size_t kManySpecs = 64;
  static constexpr std::size_t kManyResults = 256;
  static constexpr Duration kPausePerSpec = std::chrono::microseconds(3);
  static constexpr Duration kLongestForSender = std::chrono::milliseconds(2);
  static constexpr Duration kLongestPause = std::chrono::milliseconds(20);

  std::size_t specs_since_response_ = 0;
  model::Time latest_;
};

}  // namespace poold::rpc
