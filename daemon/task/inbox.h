#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "poold/v1/error.pb.h"
#include "task/task.h"

namespace poold::task {

// The answer to one spec of a Submission: a task or an error.
struct Receipt {
  std::uint64_t index = 0;
  Snapshot task;
  std::shared_ptr<const v1::Error> error;
  bool result_follows = false;
};

// Where the engine leaves news for one open call. Thread-safe.
class Inbox {
 public:
  enum class Interest {
    kEverything,
    kOutcome,   // Not worth waking for a receipt whose result follows.
    kAttempts,  // Also woken when an attempt of a watched task starts or ends.
  };

  struct News {
    std::vector<Receipt> receipts;
    std::vector<Snapshot> ended;
  };

  // `wake` is called on any thread, without the engine's lock, and perhaps after close().
  Inbox(Interest interest, std::function<void()> wake)
      : interest_(interest), wake_(std::move(wake)) {}

  News take();
  // Tasks drop a closed inbox when they next get a watcher, or end.
  void close();
  bool is_closed() const { return closed_; }

  Interest interest() const { return interest_; }
  // These return whether the call needs waking, which it does once for each take().
  bool add(Receipt receipt);
  bool add(Snapshot ended);
  void wake() const { wake_(); }

 private:
  const Interest interest_;
  const std::function<void()> wake_;
  std::atomic<bool> closed_{false};
  std::mutex mutex_;
  News news_;           // Guarded by mutex_.
  bool woken_ = false;  // Guarded by mutex_.
};

using InboxPtr = std::shared_ptr<Inbox>;

}  // namespace poold::task
