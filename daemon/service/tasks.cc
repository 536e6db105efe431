#include "service/tasks.h"

#include <spdlog/spdlog.h>

#include <thread>

#include "engine/explain.h"
#include "engine/history.h"
#include "engine/lifecycle.h"
#include "engine/sweeps.h"
#include "model/refusal.h"
#include "service/driver.h"
#include "service/queue_order.h"
#include "store/search.h"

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
// A fraction of a millisecond under the lock.
constexpr std::size_t kTasksPerFind = 256;
constexpr std::size_t kTestedPerSlice = 5000;

std::size_t bytes_of(const Snapshot& task) { return task.spec().size() + task.progress().bytes(); }

// A task leaves memory only once its end is stored. So a row that is not final belongs to a task
// that did not exist when memory was asked.
Snapshot ended_task_in(const std::optional<store::TaskRow>& row) {
  v1::TaskSpec spec;
  return row && is_final(row->state) ? Snapshot(*engine::task_from_row(*row, spec)) : Snapshot();
}

store::Range range_of(const v1::ListTasksRequest& request) try {
  const std::string& token = request.page_token();
  return {token.empty() ? 0 : parse_number(token), request.newest_first(),
          page_size(request.page_size())};
} catch (const std::invalid_argument&) {
  refuse(v1::ERROR_REASON_INVALID_REQUEST, "the page token is not one that ListTasks gave out");
}

v1::TaskFilter filter_of(const v1::ListTasksRequest& request) {
  v1::TaskFilter filter = request.filter();
  if (!request.queue_order()) return filter;
  const auto has_ended = [](int state) { return state >= v1::TASK_STATE_SUCCEEDED; };
  if (request.newest_first() || std::ranges::any_of(filter.states(), has_ended)) {
    refuse(v1::ERROR_REASON_INVALID_REQUEST,
           "the queue's order is for running, queued and waiting tasks, from the first on");
  }
  if (filter.states().empty()) filter.add_states(v1::TASK_STATE_QUEUED);
  return filter;
}

// Appends the first that may match, up to the range's limit and no further than `last`, if that is
// not zero. False if it has stopped to let others have the lock, and has moved the range on.
template <class Iterator>
bool add_candidates(Iterator next, Iterator end, Matcher& matcher, store::Range& range, TaskId last,
                    std::vector<TaskId>& ids) {
  for (std::size_t left = kTestedPerSlice; next != end && ids.size() < range.limit; ++next) {
    if (last != 0 && (range.falling ? next->first < last : next->first > last)) break;
    if (left-- == 0) return false;
    range.after = next->first;
    if (matcher.may_match(*next->second)) ids.push_back(next->first);
  }
  return true;
}

}  // namespace

Snapshot Tasks::find(TaskId id) {
  bool is_being_pruned = false;
  Snapshot in_memory = driver_.read([&](const State& state) {
    is_being_pruned = state.history.being_pruned.contains(id);
    engine::Task* task = state.find(id);
    return task != nullptr ? Snapshot(*task) : Snapshot();
  });
  return in_memory || is_being_pruned ? in_memory : ended_task_in(store_.task(id));
}

std::vector<Snapshot> Tasks::find_some(std::span<const TaskId> ids) {
  std::vector<Snapshot> tasks;
  std::vector<TaskId> stored;
  std::vector<std::size_t> places;  // Of the stored ones among `tasks`.
  driver_.inspect([&](const State& state) {
    std::size_t bytes = 0;
    for (const TaskId id : ids.first(std::min(ids.size(), kTasksPerFind))) {
      if (engine::Task* task = state.find(id)) {
        if ((bytes += tasks.emplace_back(*task).progress().bytes()) > kPageBytes) break;
        continue;
      }
      if (!state.history.being_pruned.contains(id)) {
        stored.push_back(id);
        places.push_back(tasks.size());
      }
      tasks.emplace_back();
    }
  });
  if (stored.empty()) return tasks;
  const std::vector<std::optional<store::TaskRow>> rows = store_.tasks(stored);
  for (std::size_t i = 0; i < rows.size(); ++i) tasks[places[i]] = ended_task_in(rows[i]);
  if (rows.size() < stored.size()) tasks.resize(places[rows.size()]);
  return tasks;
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

std::vector<TaskId> Tasks::candidates(Matcher& matcher, const store::Range& range) {
  std::vector<TaskId> ids = store_.candidates(matcher.filter(), range);
  const TaskId last = ids.size() < range.limit ? 0 : ids.back();
  std::vector<TaskId> not_durable;
  store::Range rest{range.after, range.falling, range.limit};
  const auto add_slice = [&](const State& state) {
    const engine::TaskTable& table = state.volatile_tasks;
    if (!rest.falling) {
      return add_candidates(table.upper_bound(rest.after), table.end(), matcher, rest, last,
                            not_durable);
    }
    const auto first = rest.after == 0 ? table.end() : table.lower_bound(rest.after);
    return add_candidates(std::reverse_iterator(first), table.rend(), matcher, rest, last,
                          not_durable);
  };
  while (!driver_.read(add_slice)) std::this_thread::sleep_for(kPauseBetweenSlices);
  ids.insert(ids.end(), not_durable.begin(), not_durable.end());
  range.cut(ids);
  return ids;
}

Matcher Tasks::matcher(const Caller& caller, const v1::TaskFilter& filter) {
  return {caller, filter, std::bind_front(&Tasks::log_of, this)};
}

output::Log Tasks::log_of(const Snapshot& task, std::uint32_t attempt) {
  const model::Outcome& outcome = task.progress().attempts[attempt - 1].outcome;
  output::Log log{.size = outcome.output_size, .small_log = outcome.small_log};
  if (log.size == 0 || !log.small_log.empty()) return log;
  const auto settings = driver_.read([](const State& state) { return state.settings; });
  log.folder = output::folder_of(settings->state_dir, task.id(), attempt);
  if (output::Archive* archive = store_.archive(); archive != nullptr && task.live()->durable) {
    log.archived = archive->segments_of(task.id(), attempt);
  }
  return log;
}

TaskId Tasks::scan(Matcher& matcher, store::Range range,
                   const std::function<bool(const Snapshot&)>& visit) {
  range.skip = index_.skip_for({matcher.filter(), matcher.caller()}, range.falling);
  std::size_t tasks = 0;
  std::size_t bytes = 0;
  bool wants_more = true;
  const auto is_over = [&] {
    return !wants_more || tasks >= kTasksPerScan || bytes > kBytesPerScan;
  };
  // One more than wanted shows whether there is another page.
  for (++range.limit;; range.limit = kLargestPage) {
    const std::vector<TaskId> ids = candidates(matcher, range);
    for (std::size_t next = 0; next < ids.size();) {
      if (is_over()) return range.after;
      for (const Snapshot& task : find_some(std::span(ids).subspan(next))) {
        if (is_over()) return range.after;
        range.after = ids[next++];
        ++tasks;
        if (!task) continue;
        if (matcher.matches(task)) wants_more = visit(task);
        bytes += bytes_of(task) + matcher.take_cost();
      }
    }
    if (ids.size() < range.limit) return 0;
  }
}

v1::ListTasksResponse Tasks::list(const Caller& caller, const v1::ListTasksRequest& request) {
  Matcher matches = matcher(caller, filter_of(request));
  v1::ListTasksResponse page;
  std::size_t bytes = 0;
  const auto add = [&](const Snapshot& task) {
    v1::Task& view = *page.add_tasks();
    describe(task, caller, Detail::kListed, view);
    bytes += view.ByteSizeLong();
    return bytes < kPageBytes && std::cmp_less(page.tasks_size(), page_size(request.page_size()));
  };
  if (request.queue_order()) {
    page.set_next_page_token(scan_in_queue_order(driver_, matches, request.page_token(), add));
  } else if (const TaskId last = scan(matches, range_of(request), add)) {
    page.set_next_page_token(std::to_string(last));
  }
  if (matches.searches()) *page.mutable_searched() = matches.extent();
  return page;
}

void Tasks::load_index() try {
  Matcher any = matcher(Caller::local_admin(), {});
  const auto add = [this](const Snapshot& task) {
    const TaskIndex::Entry entry{facts_of(task), engine::is_untried(task.state(), task.progress())};
    if (task.live()->durable) index_.add({&entry, 1});
    return true;
  };
  TaskId after = index_.loaded_from();
  do {
    index_.loaded_down_to(after = scan(any, {after, /*falling=*/true, kLargestPage}, add));
  } while (after != 0);
} catch (const store::StoreError& error) {
  spdlog::warn("cannot index the history, so filters will be slower: {}", error.what());
}

TaskFigures Tasks::figures() {
  return driver_.ask([](const State& state) {
    TaskFigures figures{engine::figures_by_handler(state)};
    for (const auto& [name, pool] : state.pools) {
      figures.longest_waits[name] = engine::longest_wait(state, pool);
    }
    return figures;
  });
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

Selector Tasks::selector(const Caller& caller, const v1::TaskFilter& filter) {
  Matcher conditions = matcher(caller, filter);
  std::vector<TaskId> found;
  if (conditions.searches()) {
    v1::TaskFilter unfinished = filter;
    *unfinished.mutable_states() = store::unfinished_filter().states();
    Matcher search = matcher(caller, unfinished);
    store::Range range{.limit = kLargestPage};
    do {
      range.after = scan(search, range, [&](const Snapshot& task) {
        found.push_back(task.id());
        return true;
      });
    } while (range.after != 0);
  }
  return [conditions = std::move(conditions),
          found = std::move(found)](const engine::Task& task) mutable {
    return (!conditions.searches() || std::ranges::binary_search(found, task.id)) &&
           conditions.may_match(task);
  };
}

SweepPtr Tasks::select_own(const Caller& caller, const google::protobuf::RepeatedField<TaskId>& ids,
                           const v1::TaskFilter* filter) {
  auto sweep = std::make_shared<engine::Sweep>();
  if (filter != nullptr) {
    sweep->selects = [caller, matches = selector(caller, *filter)](const engine::Task& task) {
      return matches(task) && caller.controls(task.spec().owner().id, task.spec().pool());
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
  if (!request.spare_running()) sweep->stop_cause = model::StopCause::kCancel;
  driver_.change([&](State& state) { engine::begin_sweep(state, sweep); });
  return sweep;
}

SweepPtr Tasks::watch_matching(Selector selects, const MailboxPtr& mailbox) {
  auto sweep = std::make_shared<engine::Sweep>();
  sweep->wake = mailbox->wake;
  sweep->watcher = mailbox;
  sweep->selects = std::move(selects);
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

void sort_and_deduplicate(std::vector<TaskId>& ids) {
  if (!std::ranges::is_sorted(ids)) std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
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
