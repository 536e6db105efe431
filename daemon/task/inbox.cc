#include "task/inbox.h"

namespace poold::task {

Inbox::News Inbox::take() {
  const std::lock_guard lock(mutex_);
  woken_ = false;
  return std::exchange(news_, {});
}

void Inbox::close() {
  closed_ = true;
  take();
}

bool Inbox::add(Receipt receipt) {
  const std::lock_guard lock(mutex_);
  if (closed_) return false;
  const bool can_wait = receipt.result_follows && interest_ == Interest::kOutcome;
  news_.receipts.push_back(std::move(receipt));
  return !can_wait && !std::exchange(woken_, true);
}

bool Inbox::add(Snapshot ended) {
  const std::lock_guard lock(mutex_);
  if (closed_) return false;
  news_.ended.push_back(std::move(ended));
  return !std::exchange(woken_, true);
}

}  // namespace poold::task
