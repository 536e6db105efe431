#include "service/tasks.h"

#include <thread>

#include "engine/explain.h"
#include "engine/history.h"
#include "engine/lifecycle.h"
#include "engine/sweeps.h"
#include "model/filter.h"
#include "model/refusal.h"
#include "service/driver.h"

namespace poold::service {
namespace {

using engine::State;
using model::refuse;

constexpr std::size_t kLargestPage = 1000;
// With the largest single task on top, a page stays below the 4 MiB that clients accept.
constexpr std::size_t kPageBytes = 1 << 20;
// One scan looks at no more than this, however little matches.
constexpr std::size_t kTasksPerScan = 20'000;
constexpr std::size_t kBytesPerScan = 64 << 20;

std::size_t bytes_of(const Snapshot& task) { return task.spec().size() + task.progress().bytes(); }

void sort_and_deduplicate(std::vector<TaskId>& ids) {
  if (!std::ranges::is_sorted(ids)) std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
}

}  // namespace

Snapshot Tasks::find(TaskId id) {
  bool is_being_pruned = false;
  Snapshot in_memory = driver_.read([&](const State& state) {
    is_being_pruned = state.history.being_pruned.contains(id);
    engine::Task* task = state.find(id);
    return task != nullptr ? Snapshot(*task) : Snapshot();
  });
  if (in_memory || is_being_pruned) return in_memory;
  // A task leaves memory only once its end is stored. So a row that is not final belongs to a task
  // that did not exist when this was called.
  const std::optional<store::TaskRow> row = store_.task(id);
  v1::TaskSpec spec;
  return row && is_final(row->state) ? Snapshot(*engine::task_from_row(*row, spec)) : Snapshot();
}

Snapshot Tasks::require(TaskId id) {
  if (Snapshot task = find(id)) return task;
  const bool was_given_out =
      id > 0 && id < driver_.read([](State& state) { return state.next_id; });
  refuse(v1::ERROR_REASON_NOT_FOUND, "there is no task {}{}", id,
         was_given_out ? "; it may have left the history" : "");
}

Snapshot Tasks::require_visible(const Caller& caller, TaskId id) {
  Snapshot task = require(id);
  caller.require_pool(task.spec().pool());
  return task;
}

Snapshot Tasks::require_own(const Caller& caller, TaskId id) {
  Snapshot task = require(id);
  caller.require_control(id, task.spec().owner().id, task.spec().pool());
  return task;
}

std::vector<TaskId> Tasks::candidates(const v1::TaskFilter& filter, const store::Range& range) {
  std::vector<TaskId> ids = store_.candidates(filter, range);
  const auto add = [&](auto next, auto end) {
    for (std::size_t n = 0; n < range.limit && next != end; ++n, ++next) ids.push_back(next->first);
  };
  driver_.inspect([&](const State& state) {
    const engine::TaskTable& table = state.volatile_tasks;
    if (range.falling) {
      add(std::reverse_iterator(range.after == 0 ? table.end() : table.lower_bound(range.after)),
          table.rend());
    } else {
      add(table.upper_bound(range.after), table.end());
    }
  });
  range.cut(ids);
  return ids;
}

TaskId Tasks::scan(const Caller& caller, const v1::TaskFilter& filter, store::Range range,
                   const std::function<bool(const Snapshot&)>& visit) {
  model::Filter matcher(filter, caller);
  std::size_t tasks = 0;
  std::size_t bytes = 0;
  bool wants_more = true;
  // One more than wanted shows whether there is another page.
  for (++range.limit;; range.limit = kLargestPage) {
    const std::vector<TaskId> ids = candidates(filter, range);
    for (const TaskId id : ids) {
      if (!wants_more || ++tasks > kTasksPerScan || bytes > kBytesPerScan) return range.after;
      range.after = id;
      const Snapshot task = find(id);
      if (!task) continue;
      bytes += bytes_of(task);
      if (matcher.matches(task.state(), task.spec()) && caller.may_see(task.spec().pool())) {
        wants_more = visit(task);
      }
    }
    if (ids.size() < range.limit) return 0;
  }
}

v1::ListTasksResponse Tasks::list(const Caller& caller, const v1::ListTasksRequest& request) {
  store::Range range{.falling = request.newest_first(), .limit = page_size(request.page_size())};
  try {
    if (!request.page_token().empty()) range.after = parse_number(request.page_token());
  } catch (const std::invalid_argument&) {
    refuse(v1::ERROR_REASON_INVALID_REQUEST, "the page token is not one that ListTasks gave out");
  }
  v1::ListTasksResponse page;
  std::size_t bytes = 0;
  const TaskId last = scan(caller, request.filter(), range, [&](const Snapshot& task) {
    v1::Task& view = *page.add_tasks();
    describe(task, caller, Detail::kListed, view);
    bytes += view.ByteSizeLong();
    return bytes < kPageBytes && std::cmp_less(page.tasks_size(), range.limit);
  });
  if (last != 0) page.set_next_page_token(std::to_string(last));
  return page;
}

v1::ExplainTaskResponse Tasks::explain(const Caller& caller, TaskId id) {
  const Snapshot snapshot = require_visible(caller, id);
  const engine::Task& task = *snapshot.live();
  const std::uint64_t position = position_of(task);
  v1::ExplainTaskResponse response =
      driver_.ask([&](State& state) { return engine::explain(state, task); });
  if (position > 0 && response.state() == v1::TASK_STATE_QUEUED) {
    response.set_position(position);
    *response.mutable_explanation() += fmt::format("; it is number {} in the queue", position);
  }
  return response;
}

// In slices, so that a long queue holds nobody up.
std::uint64_t Tasks::position_of(const engine::Task& task) {
  constexpr int kCountedPerSlice = 10'000;
  std::uint64_t position = 1;
  for (const auto table : {&State::durable_tasks, &State::volatile_tasks}) {
    for (TaskId after = 0; position > 0; std::this_thread::sleep_for(kPauseBetweenSlices)) {
      const bool has_more = driver_.read([&](const State& state) {
        if (task.state != v1::TASK_STATE_QUEUED) position = 0;
        auto next = (state.*table).upper_bound(after);
        for (int left = kCountedPerSlice; position > 0 && next != (state.*table).end(); ++next) {
          if (left-- == 0) return true;
          const engine::Task& other = *next->second;
          after = other.id;
          position += other.pool() == task.pool() && other.state == v1::TASK_STATE_QUEUED &&
                      engine::is_ahead_of(other, task);
        }
        return false;
      });
      if (!has_more) break;
    }
  }
  return position;
}

void Tasks::watch_some(const MailboxPtr& mailbox, std::deque<TaskId>& ids, std::size_t bytes,
                       const std::function<Snapshot(TaskId)>& find) {
  std::vector<Snapshot> tasks;
  for (std::size_t ended = 0; !ids.empty() && ended < bytes && tasks.size() < kLargestPage;
       ids.pop_front()) {
    Snapshot task = find(ids.front());
    if (!task) continue;
    if (is_final(task.state())) ended += bytes_of(task);
    tasks.push_back(std::move(task));
  }
  driver_.change([&](State& state) {
    for (const Snapshot& task : tasks) {
      engine::watch(state, *task.live(), mailbox, /*is_awaited=*/is_final(task.state()));
    }
  });
}

SweepPtr Tasks::select_own(const Caller& caller, const google::protobuf::RepeatedField<TaskId>& ids,
                           const v1::TaskFilter* filter) {
  auto sweep = std::make_shared<engine::Sweep>();
  if (filter != nullptr) {
    sweep->selects = [caller,
                      matcher = model::Filter(*filter, caller)](const engine::Task& task) mutable {
      return matcher.matches(task.state, task.spec()) &&
             caller.controls(task.spec().owner().id, task.spec().pool());
    };
  } else {
    sweep->only.assign(ids.begin(), ids.end());
    sort_and_deduplicate(sweep->only);
    for (const TaskId id : sweep->only) require_own(caller, id);
    sweep->selects = [&only = sweep->only](const engine::Task& task) {
      return std::ranges::binary_search(only, task.id);
    };
  }
  return sweep;
}

SweepPtr Tasks::cancel(const Caller& caller, const v1::CancelTasksRequest& request,
                       std::function<void()> wake) {
  SweepPtr sweep =
      select_own(caller, request.ids(), request.has_filter() ? &request.filter() : nullptr);
  sweep->wake = std::move(wake);
  sweep->reason = "cancelled";
  sweep->stop_cause = model::StopCause::kCancel;
  driver_.change([&](State& state) { engine::begin_sweep(state, sweep); });
  return sweep;
}

SweepPtr Tasks::watch_matching(const Caller& caller, const v1::TaskFilter& filter,
                               const MailboxPtr& mailbox) {
  auto sweep = std::make_shared<engine::Sweep>();
  sweep->wake = mailbox->wake;
  sweep->watcher = mailbox;
  sweep->selects = [caller,
                    matcher = model::Filter(filter, caller)](const engine::Task& task) mutable {
    return matcher.matches(task.state, task.spec()) && caller.may_see(task.spec().pool());
  };
  driver_.change([&](State& state) { engine::begin_sweep(state, sweep); });
  return sweep;
}

void Tasks::watch(const Snapshot& task, const MailboxPtr& mailbox) {
  driver_.change([&](State& state) { engine::watch(state, *task.live(), mailbox); });
}

Snapshot Tasks::refresh(const Snapshot& task) {
  return driver_.ask([&](State&) { return Snapshot(*task.live()); });
}

Cleanup Tasks::pin(std::vector<TaskId> ids) {
  driver_.inspect([&](State& state) { engine::pin(state, ids); });
  return Cleanup([this, ids = std::move(ids)] {
    driver_.inspect([&](State& state) { engine::unpin(state, ids); });
  });
}

void Tasks::take_news(Mailbox& mailbox, std::size_t bytes, Mailbox::News& news) {
  if (!mailbox.has_news()) return;
  driver_.inspect([&](State& state) { mailbox.take(bytes, news, state.unread_bytes); });
  for (const Snapshot& task : news.ended) task.live()->prefetch();
  for (const Snapshot& task : news.ended) task.live()->prefetch_progress();
}

void Tasks::close(Mailbox& mailbox) {
  constexpr std::size_t kMostFreedInline = 1000;
  Mailbox::Ends unread =
      driver_.read([&](State& state) { return mailbox.close(state.unread_bytes); });
  if (unread.size() > kMostFreedInline) driver_.in_background([doomed = std::move(unread)] {});
}

std::vector<TaskId> take_ids(engine::Sweep& sweep) {
  sort_and_deduplicate(sweep.others);
  std::vector<TaskId> ids = std::exchange(sweep.from_queues, {});
  ids.insert(ids.end(), sweep.others.begin(), sweep.others.end());
  sweep.others = std::vector<TaskId>();
  return ids;
}

std::size_t page_size(std::uint32_t requested) {
  constexpr std::size_t kUsualPage = 100;
  return requested == 0 ? kUsualPage : std::min<std::size_t>(requested, kLargestPage);
}

}  // namespace poold::service
