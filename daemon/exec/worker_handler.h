#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "exec/warm_worker.h"

namespace poold::exec {

// A handler served by warm workers. Each pool has its own, at most one for each of its threads.
// A call takes the worker that was used last, so those of threads that leave are the coldest.
class WorkerHandler final : public Executor {
 public:
  WorkerHandler(KeeperLink& keeper, config::HandlerSettings settings)
      : keeper_(keeper), settings_(std::move(settings)) {}

  Report run(const Assignment& assignment) override;
  bool is_idempotent() const override { return settings_.idempotent; }
  void warm_up(const PoolProfile& pool, const config::Settings& settings,
               std::size_t count) override;
  void cool_down(const std::string& pool, std::size_t count) override;

 private:
  struct Crew {
    std::vector<std::unique_ptr<WarmWorker>> idle;  // Coldest first.
    std::size_t busy = 0;
    int failed_starts = 0;
  };

  // Leaves in `worker` a process that is fit for the next call, or nothing.
  Report serve(const Assignment& assignment, std::unique_ptr<WarmWorker>& worker,
               output::Writer& log);
  // False if the attempt was interrupted first.
  bool make_ready(const Assignment& assignment, std::unique_ptr<WarmWorker>& worker,
                  output::Writer& log);

  template <class Use>
  auto with_crew(const std::string& pool, Use use) {
    const std::lock_guard lock(mutex_);
    return use(crews_[pool]);
  }

  KeeperLink& keeper_;
  const config::HandlerSettings settings_;
  std::mutex mutex_;
  std::map<std::string, Crew> crews_;  // By pool. Guarded by mutex_.
};

}  // namespace poold::exec
