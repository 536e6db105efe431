#pragma once

#include <functional>

#include "poold/v1/task_service.pb.h"
#include "task/caller.h"
#include "task/state.h"

// Finding tasks, in memory and in the store. These take the lock, may block on the disk, and throw
// a Refusal.
namespace poold::task {

TaskPtr require_task(Engine& engine, TaskId id);
TaskPtr require_own_task(Engine& engine, const Caller& caller, TaskId id);

// Calls `visit` with the matching tasks that the caller may see, from just past `range.after`,
// until it returns false or a fair amount of work is done. `range.limit` is how many it expects to
// want. Returns where to carry on, or zero at the end.
TaskId scan(Engine& engine, const Caller& caller, const v1::TaskFilter& filter, store::Range range,
            const std::function<bool(const Snapshot&)>& visit);

v1::ListTasksResponse list_page(Engine& engine, const Caller& caller,
                                const v1::ListTasksRequest& request);

// The unfinished tasks that match, and that the caller controls.
std::vector<TaskPtr> select_unfinished(Engine& engine, const Caller& caller,
                                       const v1::TaskFilter& filter);

// The number of items that a list request asks for.
std::size_t page_size(std::uint32_t requested);

}  // namespace poold::task
