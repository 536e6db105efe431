#include "service/task_counter.h"

#include <thread>

#include "service/driver.h"

namespace poold::service {
namespace {

// These keep each hold of the index's lock, and of the engine's, well under a millisecond.
constexpr TaskId kIdsPerRange = 16'384;
constexpr int kInMemoryPerRange = 4096;
constexpr std::size_t kCountedPerRead = 1000;
// A helper thread is kept for about this long.
constexpr Duration kLongestTurn = std::chrono::milliseconds(20);

// Zero if there is none.
TaskId highest_in(const engine::TaskTable& table, TaskId up_to) {
  const auto next = table.upper_bound(up_to);
  return next != table.begin() ? std::prev(next)->first : 0;
}

}  // namespace

TaskCounter::TaskCounter(Parts parts, Matcher& matcher, Buckets buckets)
    : parts_(parts),
      matcher_(matcher),
      query_(matcher.filter(), matcher.caller()),
      buckets_(std::move(buckets)),
      highest_(query_.highest) {}

bool TaskCounter::count_some(const Visit& visit) {
  const bool must_read =
      matcher_.searches() || query_.name || query_.dependency || buckets_.groups_by(Field::kName);
  const model::Time end_of_turn = model::Clock::now() + kLongestTurn;
  while (highest_ != 0 && model::Clock::now() < end_of_turn) {
    if (must_read || !count_range(visit)) read_range(visit);
  }
  return highest_ != 0;
}

void TaskCounter::read_range(const Visit& visit) {
  const auto visit_task = [&](const Snapshot& task) {
    const model::WallTime time = facts_of(task).time;
    visit({1, time, time, task.id(), task});
    return true;
  };
  const TaskId last =
      parts_.tasks.scan(matcher_, {highest_ + 1, /*falling=*/true, kCountedPerRead}, visit_task);
  highest_ = last != 0 ? last - 1 : 0;
}

bool TaskCounter::count_range(const Visit& visit) {
  const TaskIndex& index = parts_.tasks.index();
  // The engine is asked before the index, so that a task which ends in between is not missed.
  const TaskId in_memory = parts_.driver.read([&](const engine::State& state) {
    return std::max(highest_in(state.durable_tasks, highest_),
                    highest_in(state.volatile_tasks, highest_));
  });
  highest_ = std::max(in_memory, index.highest_up_to(highest_));
  if (highest_ == 0) return true;
  const TaskId loaded_from = index.loaded_from();
  if (highest_ < loaded_from) return false;

  TaskId lowest = std::max(loaded_from, highest_ - std::min(highest_, kIdsPerRange) + 1);
  const std::vector<TaskId> durable_ids = count_in_memory(lowest);
  read(narrowed(index.count(query_, lowest, highest_, durable_ids, buckets_)),
       [&](std::size_t, Snapshot task) {
         if (!task || !matcher_.matches(task)) return;
         const model::TaskFacts facts = facts_of(task);
         Bucket& bucket = buckets_.add(buckets_.signature_of(facts), facts.id, facts.time);
         if (bucket.latest_id == facts.id) bucket.latest = std::move(task);
       });

  std::vector<Bucket> buckets = buckets_.take();
  std::vector<Bucket*> unread;
  std::vector<TaskId> ids;
  for (Bucket& bucket : buckets) {
    if (bucket.latest) continue;
    unread.push_back(&bucket);
    ids.push_back(bucket.latest_id);
  }
  read(ids, [&](std::size_t place, Snapshot task) { unread[place]->latest = std::move(task); });
  // A bucket's latest task has just been pruned, so the bucket's values cannot be read.
  if (!std::ranges::all_of(buckets,
                           [](const Bucket& bucket) { return static_cast<bool>(bucket.latest); }))
    return false;
  std::ranges::for_each(buckets, visit);
  highest_ = lowest - 1;
  if (!durable_ids.empty()) std::this_thread::sleep_for(kPauseBetweenSlices);
  return true;
}

std::vector<TaskId> TaskCounter::count_in_memory(TaskId& lowest) {
  std::vector<TaskId> durable_ids;
  parts_.driver.inspect([&](const engine::State& state) {
    std::reverse_iterator durable(state.durable_tasks.upper_bound(highest_));
    std::reverse_iterator others(state.volatile_tasks.upper_bound(highest_));
    for (int left = kInMemoryPerRange;; --left) {
      const TaskId next_durable = durable != state.durable_tasks.rend() ? durable->first : 0;
      const TaskId id =
          std::max(next_durable, others != state.volatile_tasks.rend() ? others->first : 0);
      if (id < lowest) return;
      if (left == 0) {
        lowest = id + 1;
        return;
      }
      engine::Task& task = *(id == next_durable ? durable++ : others++)->second;
      if (id == next_durable) durable_ids.push_back(id);
      const model::TaskFacts facts = facts_of(task);
      if (task.withdrawn || !matcher_.may_match(facts)) continue;
      Bucket& bucket = buckets_.add(buckets_.signature_of(facts), id, facts.time);
      if (bucket.count == 1) bucket.latest = Snapshot(task);
    }
  });
  return durable_ids;
}

std::vector<TaskId> TaskCounter::narrowed(const std::vector<TaskId>& ids) {
  if (ids.empty()) return {};
  const auto skip = [&](TaskId from) {
    const auto next = std::ranges::lower_bound(ids, from, std::greater());
    return next != ids.end() ? *next : 0;
  };
  return parts_.store.candidates(matcher_.filter(), {0, /*falling=*/true, ids.size(), skip});
}

void TaskCounter::read(std::span<const TaskId> ids,
                       const std::function<void(std::size_t, Snapshot)>& visit) {
  for (std::size_t next = 0; next < ids.size();) {
    for (Snapshot& task : parts_.tasks.find_some(ids.subspan(next))) visit(next++, std::move(task));
  }
}

}  // namespace poold::service
