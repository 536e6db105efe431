#include "store/search.h"

namespace poold::store {
namespace {

// An id, negated in a falling range, so that every search goes upwards.
using Position = std::int64_t;
constexpr Position kEnd = INT64_MAX;

// Reads the ids under one key of an index.
class IndexCursor {
 public:
  IndexCursor(Indexes& indexes, bool falling, std::string name = {}, int state = 0)
      : indexes_(&indexes), falling_(falling), key_{std::move(name), state} {}

  // The first position at or after `target`, which never goes back.
  Position seek(Position target) {
    while (next_ < batch_.size() && batch_[next_] < target) ++next_;
    if (next_ == batch_.size() && has_more_) fetch(target);
    return next_ < batch_.size() ? batch_[next_] : kEnd;
  }

 private:
  // Reads further ahead while the search moves in small steps, and hardly at all while it leaps.
  void fetch(Position target) {
    const bool is_near =
        !batch_.empty() && target - batch_.back() <= batch_.back() - batch_.front();
    const Indexes::Pace& pace = indexes_->pace;
    const std::size_t size =
        is_near ? std::min(2 * batch_.size(), pace.largest_batch) : pace.smallest_batch;
    batch_.clear();
    next_ = 0;
    indexes_->read(key_, falling_ ? -target : target, falling_, size, batch_);
    has_more_ = batch_.size() == size;
    if (falling_) std::ranges::transform(batch_, batch_.begin(), std::negate());
  }

  Indexes* indexes_;
  bool falling_;
  Indexes::Key key_;
  std::vector<Position> batch_;
  std::size_t next_ = 0;
  bool has_more_ = true;
};

// Met by a task that any of the cursors has.
using Condition = std::vector<IndexCursor>;

Position seek_any(Condition& condition, Position target) {
  Position first = kEnd;
  std::erase_if(condition, [&](IndexCursor& cursor) {
    const Position found = cursor.seek(target);
    first = std::min(first, found);
    return found == kEnd;
  });
  return first;
}

Position skip_ahead(const Range& range, Position target) {
  const auto id = static_cast<Position>(range.skip(std::abs(target)));
  return id == 0 ? kEnd : range.falling ? -id : id;
}

// One seek for each, where DISTINCT would read the whole index.
std::vector<std::string> pools_with_tasks(Indexes& indexes) {
  std::vector<std::string> pools;
  while (auto pool = indexes.pool_after(pools.empty() ? "" : pools.back())) {
    pools.push_back(std::move(*pool));
  }
  return pools;
}

std::vector<Condition> conditions_of(Indexes& indexes, const v1::TaskFilter& filter, bool falling) {
  std::vector<Condition> conditions;
  for (const auto& [key, value] : filter.labels()) {
    conditions.push_back({IndexCursor(indexes, falling, label_text(key, value))});
  }
  const auto& states = filter.states();
  if (!filter.pool().empty() || !states.empty()) {
    Condition& condition = conditions.emplace_back();
    for (const std::string& pool :
         filter.pool().empty() ? pools_with_tasks(indexes) : std::vector{filter.pool()}) {
      for (int state = v1::TASK_STATE_WAITING; state <= v1::TaskState_MAX; ++state) {
        if (!states.empty() && std::count(states.begin(), states.end(), state) == 0) continue;
        condition.emplace_back(indexes, falling, pool, state);
      }
    }
  }
  if (conditions.empty()) conditions.push_back({IndexCursor(indexes, falling)});
  return conditions;
}

}  // namespace

std::vector<TaskId> search(Indexes& indexes, const v1::TaskFilter& filter, Range range) {
  const auto after = static_cast<Position>(std::min<TaskId>(range.after, kEnd - 1));
  Position target = !range.falling ? after + 1 : after == 0 ? -kEnd : 1 - after;
  std::vector<TaskId> ids;
  const auto is_done = [&] { return target == kEnd || ids.size() >= range.limit; };
  // A long search takes one snapshot after another. Each task is still judged in a single one.
  while (!is_done()) {
    indexes.in_snapshot([&] {
      std::vector<Condition> conditions = conditions_of(indexes, filter, range.falling);
      for (int step = 0; step < indexes.pace.steps_per_snapshot && !is_done(); ++step) {
        const Position proposed = target;
        if (range.skip) target = skip_ahead(range, target);
        for (Condition& condition : conditions) {
          if (target != kEnd) target = seek_any(condition, target);
        }
        const bool is_alone = conditions.size() == 1 && !range.skip;
        if (target == proposed || (is_alone && target != kEnd)) ids.push_back(std::abs(target++));
      }
    });
  }
  return ids;
}

v1::TaskFilter unfinished_filter() {
  v1::TaskFilter filter;
  for (int state = v1::TASK_STATE_WAITING; state <= v1::TASK_STATE_RUNNING; ++state) {
    filter.add_states(static_cast<v1::TaskState>(state));
  }
  return filter;
}

}  // namespace poold::store
