#include "service/census.h"

#include <thread>

#include "service/driver.h"

namespace poold::service {
namespace {

// Each is a fraction of a millisecond under a lock: the index's, and the engine's.
constexpr TaskId kIdsPerStretch = 16'384;
constexpr int kInMemoryPerStretch = 4096;
constexpr std::size_t kCountedPerRead = 1000;
// A helper thread is kept for about this long.
constexpr Duration kLongestTurn = std::chrono::milliseconds(20);

// Zero if there is none.
TaskId highest_in(const engine::TaskTable& table, TaskId up_to) {
  const auto next = table.upper_bound(up_to);
  return next != table.begin() ? std::prev(next)->first : 0;
}

}  // namespace

Census::Census(Parts parts, Matcher& matcher, Lots lots)
    : parts_(parts),
      matcher_(matcher),
      query_(matcher.filter(), matcher.caller()),
      lots_(std::move(lots)),
      highest_(query_.highest) {}

bool Census::take_some(const Visit& visit) {
  const bool must_read =
      matcher_.searches() || query_.name || query_.dependency || lots_.go_by(Field::kName);
  const model::Time end_of_turn = model::Clock::now() + kLongestTurn;
  while (highest_ != 0 && model::Clock::now() < end_of_turn) {
    if (must_read || !count_stretch(visit)) read_stretch(visit);
  }
  return highest_ != 0;
}

void Census::read_stretch(const Visit& visit) {
  const auto visit_task = [&](const Snapshot& task) {
    const model::WallTime time = facts_of(task).time;
    visit({1, time, time, task.id(), task});
    return true;
  };
  const TaskId last =
      parts_.tasks.scan(matcher_, {highest_ + 1, /*falling=*/true, kCountedPerRead}, visit_task);
  highest_ = last != 0 ? last - 1 : 0;
}

bool Census::count_stretch(const Visit& visit) {
  const TaskIndex& index = parts_.tasks.index();
  // Memory comes first here too.
  const TaskId in_memory = parts_.driver.read([&](const engine::State& state) {
    return std::max(highest_in(state.durable_tasks, highest_),
                    highest_in(state.volatile_tasks, highest_));
  });
  highest_ = std::max(in_memory, index.highest_up_to(highest_));
  if (highest_ == 0) return true;
  const TaskId loaded_from = index.loaded_from();
  if (highest_ < loaded_from) return false;

  TaskId lowest = std::max(loaded_from, highest_ - std::min(highest_, kIdsPerStretch) + 1);
  const std::vector<TaskId> met = count_in_memory(lowest);
  read(narrowed(index.count(query_, lowest, highest_, met, lots_)),
       [&](std::size_t, Snapshot task) {
         if (!task || !matcher_.matches(task)) return;
         const model::TaskFacts facts = facts_of(task);
         Lot& lot = lots_.add(lots_.signature_of(facts), facts.id, facts.time);
         if (lot.latest_id == facts.id) lot.latest = std::move(task);
       });

  std::vector<Lot> lots = lots_.take();
  std::vector<Lot*> unread;
  std::vector<TaskId> ids;
  for (Lot& lot : lots) {
    if (lot.latest) continue;
    unread.push_back(&lot);
    ids.push_back(lot.latest_id);
  }
  read(ids, [&](std::size_t place, Snapshot task) { unread[place]->latest = std::move(task); });
  // One has just been pruned, so nothing says what its lot was.
  if (!std::ranges::all_of(lots, [](const Lot& lot) { return static_cast<bool>(lot.latest); }))
    return false;
  std::ranges::for_each(lots, visit);
  highest_ = lowest - 1;
  if (!met.empty()) std::this_thread::sleep_for(kPauseBetweenSlices);
  return true;
}

std::vector<TaskId> Census::count_in_memory(TaskId& lowest) {
  std::vector<TaskId> met;
  parts_.driver.inspect([&](const engine::State& state) {
    std::reverse_iterator durable(state.durable_tasks.upper_bound(highest_));
    std::reverse_iterator others(state.volatile_tasks.upper_bound(highest_));
    for (int left = kInMemoryPerStretch;; --left) {
      const TaskId next_durable = durable != state.durable_tasks.rend() ? durable->first : 0;
      const TaskId id =
          std::max(next_durable, others != state.volatile_tasks.rend() ? others->first : 0);
      if (id < lowest) return;
      if (left == 0) {
        lowest = id + 1;
        return;
      }
      engine::Task& task = *(id == next_durable ? durable++ : others++)->second;
      if (id == next_durable) met.push_back(id);
      const model::TaskFacts facts = facts_of(task);
      if (task.withdrawn || !matcher_.may_match(facts)) continue;
      Lot& lot = lots_.add(lots_.signature_of(facts), id, facts.time);
      if (lot.count == 1) lot.latest = Snapshot(task);
    }
  });
  return met;
}

std::vector<TaskId> Census::narrowed(const std::vector<TaskId>& ids) {
  if (ids.empty()) return {};
  const auto skip = [&](TaskId from) {
    const auto next = std::ranges::lower_bound(ids, from, std::greater());
    return next != ids.end() ? *next : 0;
  };
  return parts_.store.candidates(matcher_.filter(), {0, /*falling=*/true, ids.size(), skip});
}

void Census::read(std::span<const TaskId> ids,
                  const std::function<void(std::size_t, Snapshot)>& visit) {
  for (std::size_t next = 0; next < ids.size();) {
    for (Snapshot& task : parts_.tasks.find_some(ids.subspan(next))) visit(next++, std::move(task));
  }
}

}  // namespace poold::service
