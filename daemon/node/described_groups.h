#pragma once

#include <deque>
#include <list>
#include <map>

#include "node/absent_users.h"
#include "node/worker_group.h"

namespace poold::node {

// The worker groups of calls that describe their own worker: one for each pool, owner, worker and
// set of grants. A pool's groups together have about a worker for each of its slots, and a worker
// leaves once it has been idle for the pool's keep-alive. For the node's thread.
class DescribedGroups {
 public:
  explicit DescribedGroups(const WorkerGroup::Context& context);

  void configure(const model::ProfilePtr& pool);
  // Dismisses idle workers, of the least recently used groups first, down to `count` in all.
  void shrink(const std::string& pool, std::size_t count);

  // These three are as in WorkerGroup.
  void start(const model::Assignment& assignment);
  void stop(model::AttemptId id, model::StopCause cause);
  bool peek(model::AttemptId id, std::optional<std::uint64_t> larger_than);

 private:
  // A group, and whom it serves. A vacant one is given to others and never destroyed, as its timers
  // may still call it.
  struct Entry {
    Entry(WorkerGroup::Context shared, model::ProfilePtr profile);

    bool serves(const model::Assignment& assignment) const;
    void on_call_ended();
    // Dismisses the workers whose keep-alive is over, and waits for the next.
    void expire();
    void expire_after(Duration delay);

    WorkerGroup::Context context;
    WorkerGroup group;
    model::ProfilePtr pool;
    std::shared_ptr<const model::Spec::Shared> spec;  // Of the call that it was set up for.
    bool is_outdated = false;  // The pool has changed, so it takes no further call.
    std::size_t calls = 0;
    std::deque<model::Time> idle_since;  // For each worker that may be idle, the earliest first.
    asio::steady_timer timer;
    bool is_timer_set = false;
  };
  using Entries = std::list<Entry>;  // The first was used last.

  static std::size_t worker_count(const Entries& entries);
  void check_user(model::AttemptId id, const Account& account);
  void decline_or_fail(const model::Assignment& assignment, const std::string& why);
  void end_unstarted(const model::Assignment& assignment, std::string_view why,
                     model::StopCause cause);
  // `home` is the local user's, if the call is one's.
  void dispatch(const model::Assignment& assignment, const std::string& home);
  Entries::iterator set_up(Entries& entries, const model::Assignment& assignment,
                           const std::string& home);

  const WorkerGroup::Context& context_;
  AbsentUsers absent_users_;
  std::map<model::AttemptId, model::Assignment> awaiting_account_;
  std::map<std::string, Entries> pools_;
};

}  // namespace poold::node
