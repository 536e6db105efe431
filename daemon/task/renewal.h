#pragma once

#include <map>
#include <set>

#include "poold/v1/task_service.pb.h"
#include "task/submission.h"

namespace poold::task {

// Carries out one RetryTasks request. New tasks go in waves, each one acknowledged before the
// next, because a renewed dependent must name the new ids of its dependencies.
//
// For one thread at a time. All but record() take the lock and may block on the disk.
class Renewer {
 public:
  // Throws a Refusal.
  Renewer(Engine& engine, std::shared_ptr<const Caller> caller,
          const v1::RetryTasksRequest& request);

  // Ready to submit, or null when all is done.
  std::shared_ptr<Submission> next_wave(const InboxPtr& inbox);
  void record(const Receipt& receipt);

  v1::RetryTasksResponse& response() { return response_; }

 private:
  struct Original {
    TaskId id;
    std::uint64_t owner;
    std::string owner_name;
    bool untrusted;
  };

  void select(const v1::RetryTasksRequest& request);
  void add_cancelled_dependents();
  // Zero if it has none.
  TaskId renewal_of(TaskId id) const;
  // False if it depends on a task of the present wave.
  bool renew_spec(const Task& task, v1::TaskSpec& spec) const;
  v1::Renewal& add_answer(TaskId id);

  Engine& engine_;
  const std::shared_ptr<const Caller> caller_;
  std::set<TaskId> to_do_;  // Dependencies have lower ids than their dependents.
  std::vector<Original> wave_;
  // What the store does not know, because the tasks are not durable.
  std::map<TaskId, TaskId> renewals_;
  std::multimap<TaskId, TaskId> cancelled_by_;
  v1::RetryTasksResponse response_;
};

}  // namespace poold::task
