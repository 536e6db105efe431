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
// also holds the reservations, so that a freed slot goes to the next without a word to the engine.
// Thread-safe, and it touches only memory.
class Exchange {
 public:
  // What the caller of a function has to set going, without the lock.
  struct Duties {
    std::vector<NativeCall*> calls;  // Each needs a thread.
    bool wake_node_thread = false;   // To take_orders().
    bool report_now = false;
    bool report_soon = false;  // Then call report_timer_fired().
  };

  void add_plugins(const Plugins& plugins);
  // Until this, it clears may_be_retried in what it accepts. So further on, that means "leased".
  void begin_leasing();

  void accept(std::vector<model::Order>& orders);
  Duties take_duties();
  void take_reports(std::vector<model::Report>& reports);

  // For the node's thread: all but the native calls that need no lease.
  std::vector<model::Order> take_orders();
  // Null if it is not a native call. Otherwise it needs a thread.
  NativeCall* add_native(const model::Assignment& assignment);
  void stop_native(model::AttemptId id, model::StopCause cause);
  Duties report(model::Report report);
  Duties end(const model::Assignment& assignment, model::report::Ended ended);
  void report_timer_fired();

  // For a native call's thread. If `goes_on`, `call` has become the slot's next; else it is gone.
  Duties end(NativeCall& call, model::report::Ended ended, bool& goes_on);

 private:
  // Where the engine can replace reservations at once, fewer ends than this are not worth its lock.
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
  Duties duties_ ABSL_GUARDED_BY(mutex_);
  bool is_leasing_ ABSL_GUARDED_BY(mutex_) = false;
  bool has_report_timer_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace poold::node
