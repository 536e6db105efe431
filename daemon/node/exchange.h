#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <deque>
#include <list>
#include <vector>

#include "common/mutex.h"
#include "node/native.h"

namespace poold::node {

// Where the engine's orders wait for this machine's threads, and their reports for the engine. It
// also holds the reservations, so that a freed slot starts the next one without waiting for the
// engine. Thread-safe, and it touches only memory.
class Exchange {
 public:
  // What the caller must do once the function has returned, and so without the lock.
  struct Effects {
    std::vector<NativeCall*> calls;  // Each needs a thread.
    bool wake_node_thread = false;   // To take_orders().
    bool report_now = false;
    bool report_soon = false;  // Then call report_timer_fired().
  };

  void add_plugins(const Plugins& plugins);
  // Call it when the node gets its first lease. Until then, accept() clears may_be_retried in each
  // assignment, so that in the rest of the node the flag means "runs under the lease".
  void begin_leasing();

  void accept(std::vector<model::Order>& orders);
  Effects take_effects();
  void take_reports(std::vector<model::Report>& reports);

  // For the node's thread. It gets every order but those for native calls that need no lease, which
  // go straight to a thread of their own.
  std::vector<model::Order> take_orders();
  // Null if it is not a native call. Otherwise it needs a thread.
  NativeCall* add_native(const model::Assignment& assignment);
  void stop_native(model::AttemptId id, model::StopCause cause);
  Effects report(model::Report report);
  Effects end(const model::Assignment& assignment, model::report::Ended ended);
  void report_timer_fired();

  // For a native call's thread. If `goes_on`, `call` has become the slot's next; else it is gone.
  Effects end(NativeCall& call, model::report::Ended ended, bool& goes_on);

 private:
  // The fewest ends that are worth taking the engine's lock for, if the engine can send new
  // reservations without waiting for a commit.
  static constexpr std::size_t kLeastBatch = 128;

  void take(model::order::Start& order) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void take(model::order::Reserve& order) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void take(model::order::Recall& order) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void take(model::order::Stop& order) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void take(model::Order order) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  NativeCall& add_call(model::Assignment assignment, NativeFunction function)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool stop_call(model::AttemptId id, model::StopCause cause) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Null if the assignment has to go to the node's thread.
  NativeFunction direct_function(const model::Assignment& assignment) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Returns the reservation that gets the slot, if any.
  std::optional<model::Assignment> note_end(const model::Assignment& assignment,
                                            model::report::Ended& ended)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Mutex mutex_;
  Plugins plugins_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::string, std::deque<model::Assignment>> reserved_ ABSL_GUARDED_BY(mutex_);
  std::list<NativeCall> calls_ ABSL_GUARDED_BY(mutex_);
  std::vector<model::Order> orders_ ABSL_GUARDED_BY(mutex_);
  std::vector<model::Report> reports_ ABSL_GUARDED_BY(mutex_);
  Effects effects_ ABSL_GUARDED_BY(mutex_);
  bool is_leasing_ ABSL_GUARDED_BY(mutex_) = false;
  bool has_report_timer_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace poold::node
