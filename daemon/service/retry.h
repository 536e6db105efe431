#pragma once

#include <map>
#include <set>

#include "service/submissions.h"

namespace poold::service {

// Carries out one RetryTasks request. Each new task claims its original, so that a request which
// is repeated, or races with another, renews no task twice.
//
// For one thread at a time. The constructor and submit_some() may block on the disk.
class Retry {
 public:
  struct Parts {
    Driver& driver;
    store::Store& store;
    Tasks& tasks;
    Submissions& submissions;
  };

  // The request's edit must be valid, and `check_rights` is for that. Throws a Refusal.
  Retry(Parts parts, const Caller& caller, const v1::RetryTasksRequest& request,
        engine::RightsCheck check_rights, MailboxPtr mailbox);
  ~Retry();

  // Submits a slice of the new tasks. Call it again when all their receipts have been recorded.
  void submit_some();
  void record(const engine::Receipt& receipt);
  bool awaits_receipts() const { return unanswered_ > 0; }
  bool is_done() const { return to_do_.empty(); }

  v1::RetryTasksResponse& response() { return response_; }

 private:
  void select(const v1::RetryTasksRequest& request);
  void add_cancelled_dependents();
  // Zero if it has none.
  TaskId renewal_of(TaskId id) const;
  // The task itself if it has none.
  TaskId latest_renewal_of(TaskId id) const;
  // Returns the bytes of its spec.
  std::size_t submit_renewal(TaskId id, const config::Settings& settings);
  void renew_spec(const Snapshot& task, v1::TaskSpec& spec) const;
  v1::Renewal& add_answer(TaskId id);

  const Parts parts_;
  const Caller& caller_;
  const v1::TaskEdit edit_;
  const engine::RightsCheck check_rights_;
  const MailboxPtr mailbox_;
  // With those that were renewed before, as their dependents may not have been.
  std::set<TaskId> selected_;
  std::set<TaskId> to_do_;  // Dependencies have lower ids than their dependents.
  std::set<TaskId> named_;
  std::set<TaskId> resumed_;  // Named tasks whose earlier retry was cut short.
  std::map<TaskId, TaskId> renewals_;
  SubmissionPtr latest_;
  std::size_t unanswered_ = 0;
  v1::RetryTasksResponse response_;
};

}  // namespace poold::service
