#pragma once

#include "engine/task.h"
#include "model/caller.h"
#include "model/task_facts.h"

// A task as the API shows it. For any thread.
namespace poold::service {

using engine::Snapshot;

// The most to show. Whoever does not control the task gets kListed in any case.
enum class Detail {
  kListed,
  kWithResult,
  kWhole,  // With the environment, input and payload too.
};

model::TaskFacts facts_of(const Snapshot& task);
// Under the engine's lock, unless the task has ended.
model::TaskFacts facts_of(const engine::Task& task);
void describe(const Snapshot& task, const model::Caller& caller, Detail detail, v1::Task& view);
// For a task that has ended, and a caller that controls it.
void describe(const Snapshot& task, bool with_small_output, v1::TaskResult& view);

}  // namespace poold::service
