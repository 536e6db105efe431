#include "engine/mailbox.h"

namespace poold::engine {
namespace {

// Beyond these, a client that does not read costs eight bytes for each of its results.
constexpr std::uint64_t kMostUnreadInOne = 32 << 20;
constexpr std::uint64_t kMostUnreadInAll = 128 << 20;
constexpr std::uint64_t kUnreadForAnyone = 4 << 10;
// A small result that is not stored could not be found again, so those are kept for longer.
constexpr std::uint64_t kSmallResult = 1 << 10;
constexpr std::uint64_t kMostUnreadWithSmallResults = 384 << 20;

}  // namespace

bool Mailbox::add(Receipt receipt) {
  if (is_closed_) return false;
  const bool can_wait = receipt.result_follows && interest_ == Interest::kOutcome;
  receipts_.push_back(std::move(receipt));
  return !can_wait && announce();
}

bool Mailbox::add(Task& ended, bool is_awaited, std::uint64_t& unread) {
  if (is_closed_) return false;
  const std::uint64_t bytes = sizeof(Task) + ended.bytes();
  const bool is_full = !ended.durable && bytes <= kSmallResult
                           ? unread > kMostUnreadWithSmallResults
                           : unread_ > kMostUnreadInOne || unread > kMostUnreadInAll;
  if (is_full && unread_ > kUnreadForAnyone && !is_awaited) {
    overflow_.push_back(ended.id);
  } else {
    unread_ += bytes;
    unread += bytes;
    ended_.emplace_back(Snapshot(ended), bytes);
  }
  return announce();
}

void Mailbox::take(std::size_t bytes, News& news, std::uint64_t& unread) {
  constexpr std::size_t kPlainReceiptBytes = 16;
  std::size_t taken = 0;
  for (; !receipts_.empty() && taken < bytes; receipts_.pop_front()) {
    const Receipt& receipt = news.receipts.emplace_back(std::move(receipts_.front()));
    taken += receipt.error ? receipt.error->ByteSizeLong() : kPlainReceiptBytes;
  }
  for (; !ended_.empty() && taken < bytes; ended_.pop_front()) {
    auto& [task, size] = ended_.front();
    news.ended.push_back(std::move(task));
    taken += size;
    unread_ -= size;
    unread -= size;
  }
  news.is_all = receipts_.empty() && ended_.empty();
  if (!news.is_all) return;
  news.overflow = std::exchange(overflow_, {});
  has_news_ = false;
}

Mailbox::Ends Mailbox::close(std::uint64_t& unread) {
  is_closed_ = true;
  receipts_.clear();
  overflow_ = {};
  unread -= std::exchange(unread_, 0);
  return std::exchange(ended_, {});
}

}  // namespace poold::engine
