#pragma once

#include <stop_token>
#include <thread>

#include "model/histogram.h"
#include "service/retention.h"
#include "service/store_jobs.h"
#include "service/term.h"

namespace poold::service {

// The `store` thread: takes the engine's commits to the store, and between them prunes and does
// StoreJobs.
class Committer {
 public:
  Committer(Driver& driver, store::Store& store, node::Node& node, const Term* term,
            TaskIndex& index);
  ~Committer() { stop(); }

  // Commits what is left, and gives free space back. For one thread.
  void stop();
  model::Histogram latency() const;
  Retention& retention() { return retention_; }
  StoreJobs& jobs() { return jobs_; }

 private:
  void run(const std::stop_token& stop);
  void write(engine::Commit& commit, const std::stop_token& stop);
  store::CommitResult try_commit(const store::Changes& changes, const std::stop_token& stop);
  void add_to_index(const engine::Commit& commit);

  Driver& driver_;
  store::Store& store_;
  const Term* const term_;
  TaskIndex& index_;
  Retention retention_;
  StoreJobs jobs_;
  std::string trouble_;  // For the `store` thread.
  mutable Mutex mutex_;
  model::Histogram latency_ ABSL_GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace poold::service
