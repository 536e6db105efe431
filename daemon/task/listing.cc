#include "task/listing.h"

#include "task/engine.h"
#include "task/refusal.h"
#include "task/views.h"

namespace poold::task {
namespace {

constexpr std::size_t kLargestPage = 1000;
// With the largest single task on top, a page stays below the 4 MiB that clients accept.
constexpr std::size_t kPageBytes = 1 << 20;
// One scan looks at no more than this, however little matches.
constexpr std::size_t kTasksPerScan = 20'000;
constexpr std::size_t kBytesPerScan = 64 << 20;

void check_filter(const Caller& caller, const v1::TaskFilter& filter) {
  if (!filter.pool().empty()) caller.require_pool(filter.pool());
  for (const int state : filter.states()) {
    if (state != v1::TASK_STATE_UNSPECIFIED && v1::TaskState_IsValid(state)) continue;
    refuse(v1::ERROR_REASON_INVALID_REQUEST, "{} is not a task state", state);
  }
}

bool matches(const v1::TaskFilter& filter, v1::TaskState state) {
  const auto& states = filter.states();
  return states.empty() || std::find(states.begin(), states.end(), state) != states.end();
}

bool matches(const v1::TaskFilter& filter, const v1::TaskSpec& spec) {
  const auto is_on_task = [&](const auto& label) {
    const auto found = spec.labels().find(label.first);
    return found != spec.labels().end() && found->second == label.second;
  };
  return (filter.pool().empty() || filter.pool() == spec.pool()) &&
         std::all_of(filter.labels().begin(), filter.labels().end(), is_on_task);
}

std::vector<TaskId> candidates(Engine& engine, const v1::TaskFilter& filter,
                               const store::Range& range) {
  std::vector<TaskId> ids = engine.store.candidates(filter, range);
  const auto state = engine.lock();
  const TaskTable& table = state->volatile_tasks;
  const auto add = [&](auto next, auto end) {
    for (std::size_t n = 0; n < range.limit && next != end; ++n, ++next) ids.push_back(next->first);
  };
  if (range.falling) {
    add(std::reverse_iterator(range.after == 0 ? table.end() : table.lower_bound(range.after)),
        table.rend());
  } else {
    add(table.upper_bound(range.after), table.end());
  }
  range.cut(ids);
  return ids;
}

}  // namespace

TaskPtr require_task(Engine& engine, TaskId id) {
  if (TaskPtr task = engine.find(id)) return task;
  const bool was_given_out = id > 0 && id < engine.lock()->next_id;
  refuse(v1::ERROR_REASON_NOT_FOUND, "there is no task {}{}", id,
         was_given_out ? "; it may have left the history" : "");
}

TaskPtr require_own_task(Engine& engine, const Caller& caller, TaskId id) {
  TaskPtr task = require_task(engine, id);
  if (caller.owner != 0) caller.require_control(id, task->owner, task->spec.unpack().pool());
  return task;
}

TaskId scan(Engine& engine, const Caller& caller, const v1::TaskFilter& filter, store::Range range,
            const std::function<bool(const Snapshot&)>& visit) {
  check_filter(caller, filter);
  std::size_t tasks = 0;
  std::size_t bytes = 0;
  bool wants_more = true;
  v1::TaskSpec spec;
  // One more than wanted shows whether there is another page.
  for (++range.limit;; range.limit = kLargestPage) {
    const std::vector<TaskId> ids = candidates(engine, filter, range);
    for (const TaskId id : ids) {
      if (!wants_more || ++tasks > kTasksPerScan || bytes > kBytesPerScan) return range.after;
      range.after = id;
      const Snapshot task = engine.snapshot(engine.find(id));
      if (!task) continue;
      bytes += task.spec().size() + task.progress().result().size();
      if (!matches(filter, task.state())) continue;
      task.spec().unpack(spec);
      if (matches(filter, spec) && caller.may_see(spec.pool())) wants_more = visit(task);
    }
    if (ids.size() < range.limit) return 0;
  }
}

v1::ListTasksResponse list_page(Engine& engine, const Caller& caller,
                                const v1::ListTasksRequest& request) {
  store::Range range{.falling = request.newest_first(), .limit = page_size(request.page_size())};
  try {
    if (!request.page_token().empty()) range.after = parse_number(request.page_token());
  } catch (const std::invalid_argument&) {
    refuse(v1::ERROR_REASON_INVALID_REQUEST, "the page token is not one that ListTasks gave out");
  }
  v1::ListTasksResponse page;
  std::size_t bytes = 0;
  const TaskId last = scan(engine, caller, request.filter(), range, [&](const Snapshot& task) {
    v1::Task& view = *page.add_tasks();
    describe(task, caller, Detail::kListed, view);
    bytes += view.ByteSizeLong();
    return bytes < kPageBytes && std::cmp_less(page.tasks_size(), range.limit);
  });
  if (last != 0) page.set_next_page_token(std::to_string(last));
  return page;
}

std::vector<TaskPtr> select_unfinished(Engine& engine, const Caller& caller,
                                       const v1::TaskFilter& filter) {
  check_filter(caller, filter);
  auto state = engine.lock();
  std::vector<TaskPtr> tasks = state->unfinished_tasks();
  std::erase_if(tasks, [&](const TaskPtr& task) {
    return !matches(filter, task->state) || !caller.controls(task->owner, task->pool->name) ||
           (!filter.pool().empty() && filter.pool() != task->pool->name);
  });
  state.unlock();
  if (!filter.labels().empty()) {
    std::erase_if(tasks,
                  [&](const TaskPtr& task) { return !matches(filter, task->spec.unpack()); });
  }
  return tasks;
}

std::size_t page_size(std::uint32_t requested) {
  constexpr std::size_t kUsualPage = 100;
  return requested == 0 ? kUsualPage : std::min<std::size_t>(requested, kLargestPage);
}

}  // namespace poold::task
