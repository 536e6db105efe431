#pragma once

#include "engine/submission.h"
#include "service/tasks.h"

namespace poold::service {

using engine::Submission;
using engine::SubmissionPtr;

// Making tasks. Thread-safe, but one thread at a time takes a submission through these steps:
//
//   add() for each spec; then if (!try_submit()) { look_up(); submit(); }
//
// Its receipts come to its mailbox. Unless it `is_decided` by then, abandon() ends it.
class Submissions {
 public:
  Submissions(Driver& driver, store::Store& store, node::Node& node, Tasks& tasks)
      : driver_(driver), store_(store), node_(node), tasks_(tasks) {}

  // Checks the spec, and takes the fields that it needs out of it. The task is the caller's unless
  // `owner` is given. Needs no lock.
  engine::Draft& add(Submission& submission, const Caller& caller, const config::Settings& settings,
                     v1::TaskSpec& spec, const model::Owner* owner = nullptr) const;
  // False if the store has to be asked first.
  bool try_submit(const SubmissionPtr& submission);
  // Finds dependencies, and earlier uses of request ids. May block on the disk.
  void look_up(Submission& submission, const Caller& caller);
  void submit(const SubmissionPtr& submission);
  void abandon(Submission& submission);

 private:
  bool may_be_stored(const engine::Draft& draft) const;
  std::vector<engine::TaskPtr> unmet_dependencies(const Caller& caller, const engine::Draft& draft);

  Driver& driver_;
  store::Store& store_;
  node::Node& node_;
  Tasks& tasks_;
};

}  // namespace poold::service
