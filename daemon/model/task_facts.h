#pragma once

#include "model/progress.h"

namespace poold::model {

// What filters and groups go by. It refers to the task's spec and progress.
struct TaskFacts {
  TaskId id = 0;
  v1::TaskState state = v1::TASK_STATE_UNSPECIFIED;
  const Spec* spec = nullptr;
  WallTime time = 0;        // Of its end, or else of its submission.
  std::string_view reason;  // As in v1::Task.
  std::string_view node;    // Of its latest attempt.
};

}  // namespace poold::model
