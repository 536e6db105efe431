#pragma once

#include "service/store_jobs.h"
#include "service/tasks.h"

namespace poold::service {

class Retention;

// One CleanTasks call. It goes by rising id, in slices that are each removed whole. Not
// thread-safe.
class Cleaning {
 public:
  struct Parts {
    Driver& driver;
    Tasks& tasks;
    Retention& retention;
    StoreJobs& jobs;
  };

  // Blocks, and throws a Refusal.
  Cleaning(Parts parts, const Caller& caller, const v1::CleanTasksRequest& request);

  bool has_more() const { return has_more_; }
  // Blocks. The slice is gone once the job is done, and the next must wait for that.
  StoreJobPtr remove_some(std::function<void()> wake);
  v1::CleanTasksResponse response() const;

 private:
  struct Slice {
    bool is_full() const;
    bool contains(TaskId id) const;

    std::vector<store::Expired> stored;
    std::vector<TaskId> in_memory;
    std::size_t bytes = 0;
  };

  void take(const Snapshot& task, Slice& slice);

  Parts parts_;
  Caller caller_;
  std::optional<Matcher> matcher_;
  std::deque<TaskId> named_;
  TaskId after_ = 0;
  bool has_more_ = true;
  std::uint64_t selected_ = 0;
  // Shared with the job, which may outlive this.
  const std::shared_ptr<std::uint64_t> removed_ = std::make_shared<std::uint64_t>(0);
};

}  // namespace poold::service
