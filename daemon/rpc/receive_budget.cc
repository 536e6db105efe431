#include "rpc/receive_budget.h"

#include <algorithm>
#include <utility>

namespace poold::rpc {
namespace {

// Checks are counted, rather than time, so that a pause of the server is not held against a client.
constexpr auto kStallCheckInterval = std::chrono::seconds(1);
constexpr int kMostIdleChecks = 5;

}  // namespace

ReceiveBudget::Reservation::Reservation(ReceiveBudget& budget, std::size_t bytes,
                                        std::function<void()> granted,
                                        std::function<void()> evicted)
    : budget_(budget),
      bytes_(bytes),
      granted_(std::move(granted)),
      evicted_(std::move(evicted)),
      place_(budget.waiting_.insert(budget.waiting_.end(), this)) {
  budget_.grant_what_fits();
}

ReceiveBudget::Reservation::~Reservation() {
  (is_granted_ ? budget_.holding_ : budget_.waiting_).erase(place_);
  if (is_granted_) budget_.free_bytes_ += bytes_;
  budget_.grant_what_fits();
}

void ReceiveBudget::grant_what_fits() {
  while (!waiting_.empty() && waiting_.front()->bytes_ <= free_bytes_) {
    Reservation& next = *waiting_.front();
    holding_.splice(holding_.end(), waiting_, next.place_);
    free_bytes_ -= next.bytes_;
    next.is_granted_ = true;
    next.granted_();
  }
  if (!waiting_.empty() && !std::exchange(is_check_due_, true))
    loop_.after(kStallCheckInterval, [this] { evict_stalled(); });
}

void ReceiveBudget::evict_stalled() {
  is_check_due_ = false;
  for (Reservation* holder : holding_) ++holder->idle_checks_;
  while (!waiting_.empty()) {
    const auto stalled = std::find_if(holding_.begin(), holding_.end(), [](const auto* holder) {
      return holder->idle_checks_ > kMostIdleChecks;
    });
    if (stalled == holding_.end()) break;
    const std::function<void()> evict = (*stalled)->evicted_;  // The original ends during the call.
    evict();
  }
  grant_what_fits();
}

}  // namespace poold::rpc
