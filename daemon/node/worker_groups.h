#pragma once

#include <future>
#include <list>
#include <map>

#include "common/mutex.h"
#include "node/described_groups.h"
#include "node/worker_group.h"

namespace poold::node {

// The worker groups of every pool and handler. Those of one handler together have at most a worker
// for each of the pool's slots, and one more each while new code is being tried. For the node's
// thread, except where it says otherwise.
class WorkerGroups {
 public:
  // Sets the context's `on_start_decided` itself.
  explicit WorkerGroups(WorkerGroup::Context context);

  void configure(const model::ProfilePtr& pool);
  void prestart(const std::string& pool, std::size_t count);
  void shrink(const std::string& pool, std::size_t count);

  void start(const model::Assignment& assignment);
  void stop(model::AttemptId id, model::StopCause cause);
  bool peek(model::AttemptId id, std::optional<std::uint64_t> larger_than);

  // Fulfils the promise once no worker is starting.
  void when_settled(std::shared_ptr<std::promise<void>> promise);
  // For any thread.
  std::vector<WorkerTrouble> troubles() const;

 private:
  // One for each set of grants in use. A vacant one is given other grants and never destroyed, as
  // its timers may still call it.
  using HandlerGroups = std::list<WorkerGroup>;
  struct PoolGroups {
    model::ProfilePtr profile;
    std::map<std::string, HandlerGroups> by_handler;
  };

  WorkerGroup& group_for(HandlerGroups& groups, const model::ProfilePtr& pool,
                         const std::string& handler, const model::Grants& grants);
  template <class Visit>
  void for_each_group(Visit visit);
  void review();

  WorkerGroup::Context context_;
  std::map<std::string, PoolGroups> pools_;
  // review() leaves these out: a submitter's broken worker is no fault of the daemon's.
  DescribedGroups described_{context_};
  std::vector<std::shared_ptr<std::promise<void>>> awaiting_settlement_;

  mutable Mutex mutex_;
  std::vector<WorkerTrouble> troubles_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace poold::node
