#pragma once

#include <stop_token>
#include <thread>

#include "model/histogram.h"
#include "service/retention.h"
#include "service/term.h"

namespace poold::service {

// The `store` thread: takes the engine's commits to the store, and prunes between them.
class Committer {
 public:
  Committer(Driver& driver, store::Store& store, node::Node& node, const Term* term);
  ~Committer() { stop(); }

  // Commits what is left, and gives free space back. For one thread.
  void stop();
  model::Histogram latency() const;

 private:
  void run(const std::stop_token& stop);
  void write(engine::Commit& commit, const std::stop_token& stop);
  store::CommitResult try_commit(const store::Changes& changes, const std::stop_token& stop);

  Driver& driver_;
  store::Store& store_;
  const Term* const term_;
  Retention retention_;  // The thread's.
  std::string trouble_;  // The thread's.
  mutable Mutex mutex_;
  model::Histogram latency_ ABSL_GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace poold::service
