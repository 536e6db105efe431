#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "engine/task.h"
#include "poold/v1/error.pb.h"

namespace poold::engine {

// Somebody who waits on the engine. To wake them is one of its effects.
struct Waiter {
  // Called on any thread, without the engine's lock, and perhaps after they have left.
  std::function<void()> wake;
};

using WaiterPtr = std::shared_ptr<Waiter>;

// Told how the commit of everything noted before it went.
struct CommitWaiter : Waiter {
  std::atomic<bool> is_done{false};
  std::string failure;  // For any thread once it is done. Empty if the commit succeeded.
};

// The answer to one spec of a Submission: a task's id, or an error.
struct Receipt {
  std::uint64_t index = 0;
  TaskId id = 0;
  bool is_repeat = false;  // An earlier submission made the task.
  bool result_follows = false;
  std::shared_ptr<const v1::Error> error;
  Snapshot task;                                    // Only for Interest::kOutcome.
  std::shared_ptr<const std::string> lack_of_node;  // See explain.h.
};

// Where the engine leaves news for one open call. Part of the engine's state.
class Mailbox : public Waiter {
 public:
  enum class Interest {
    kEverything,
    kOutcome,   // Not worth waking for a receipt whose result follows.
    kAttempts,  // Also woken when an attempt of a watched task starts or ends.
  };

  using Ends = std::deque<std::pair<Snapshot, std::uint64_t>>;  // With the memory that each holds.

  struct News {
    std::vector<Receipt> receipts;
    std::vector<Snapshot> ended;
    // Tasks that ended while too much was unread. To watch them again gets them.
    std::vector<TaskId> overflow;
    bool is_all = true;  // Nothing was left for want of room.
  };

  Mailbox(Interest interest, std::function<void()> on_news)
      : Waiter{std::move(on_news)}, interest_(interest) {}

  // These two are for any thread.
  Interest interest() const { return interest_; }
  bool has_news() const { return has_news_.load(std::memory_order_acquire); }

  // `unread` is the bytes of ended tasks in all mailboxes. The add functions return whether the
  // call needs waking. With `is_awaited`, the task is kept however much is unread.
  bool add(Receipt receipt);
  bool add(Task& ended, bool is_awaited, std::uint64_t& unread);
  // Appends about a message of this size to `news`. No end comes before its receipt.
  void take(std::size_t bytes, News& news, std::uint64_t& unread);
  // Tasks drop a closed mailbox when they next get a watcher, or end. Returns what was unread, to
  // be freed away from the lock.
  Ends close(std::uint64_t& unread);
  bool is_closed() const { return is_closed_; }

 private:
  bool announce() { return !has_news() && !has_news_.exchange(true); }

  const Interest interest_;
  std::atomic<bool> has_news_{false};
  bool is_closed_ = false;
  std::deque<Receipt> receipts_;
  Ends ended_;
  std::vector<TaskId> overflow_;
  std::uint64_t unread_ = 0;
};

using MailboxPtr = std::shared_ptr<Mailbox>;

}  // namespace poold::engine
