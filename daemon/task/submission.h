#pragma once

#include <google/protobuf/repeated_ptr_field.h>

#include <list>
#include <memory>

#include "task/caller.h"
#include "task/inbox.h"
#include "task/state.h"

namespace poold::task {

// One spec on its way to being a task.
struct Draft {
  TaskPtr task;  // Not yet with an id. Null if the spec was refused.
  std::shared_ptr<const v1::Error> error;
  std::shared_ptr<Claim> claim;
  TaskPtr original;                   // The stored task with the same request id.
  std::vector<TaskPtr> dependencies;  // Those that had not succeeded when they were looked up.
};

// The specs of one request. All that can be done without the lock is done here, by one thread at
// a time; from submit() on, the lock guards it.
struct Submission {
  // Checks the specs and makes the drafts.
  void prepare(const Setup& setup);
  // Whether look_up() has anything to do.
  bool refers_to_tasks() const;
  // Finds dependencies and earlier uses of request ids. May block on the disk.
  void look_up(Engine& engine);

  std::shared_ptr<const Caller> caller;
  InboxPtr inbox;  // Gets one Receipt for each spec.
  google::protobuf::RepeatedPtrField<v1::TaskSpec> specs;
  std::uint64_t first_index = 0;
  bool wait_for_room = false;
  bool wait_for_result = false;

  std::vector<Draft> drafts;
  std::uint64_t bytes = 0;
  std::size_t next = 0;
  std::atomic<bool> is_through{false};  // Every spec has been decided. Read without the lock.
  Pool* line = nullptr;                 // Where it waits for room.
  std::list<std::shared_ptr<Submission>>::iterator place;
};

}  // namespace poold::task
