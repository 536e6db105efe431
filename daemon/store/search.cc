#include "store/search.h"

namespace poold::store {
namespace {

// An id, negated in a falling range, so that every search goes upwards.
using Position = std::int64_t;
constexpr Position kEnd = INT64_MAX;

// A snapshot keeps the log from being emptied, so a long search takes a new one every few
// milliseconds. Each task is still judged in a single snapshot.
constexpr int kStepsPerSnapshot = 1000;

// Reads the ids under one key of an index: a label, a pool and state, or with neither, all tasks.
class IndexCursor {
 public:
  IndexCursor(Connection& database, bool falling, std::string key = {}, int state = 0)
      : database_(&database), falling_(falling), key_(std::move(key)), state_(state) {}

  // The first position at or after `target`, which never goes back.
  Position seek(Position target) {
    while (next_ < batch_.size() && batch_[next_] < target) ++next_;
    if (next_ == batch_.size() && has_more_) fetch(target);
    return next_ < batch_.size() ? batch_[next_] : kEnd;
  }

 private:
  static constexpr std::size_t kSmallestBatch = 2;
  static constexpr std::size_t kLargestBatch = 512;

  // Reads further ahead while the search moves in small steps, and hardly at all while it leaps.
  void fetch(Position target) {
    const bool is_near =
        !batch_.empty() && target - batch_.back() <= batch_.back() - batch_.front();
    const std::size_t size = is_near ? std::min(2 * batch_.size(), kLargestBatch) : kSmallestBatch;
    batch_.clear();
    next_ = 0;
    Query rows = open(falling_ ? -target : target);
    while (batch_.size() < size && (has_more_ = rows.next())) {
      batch_.push_back(falling_ ? -rows.integer(0) : rows.integer(0));
    }
  }

  Query open(std::int64_t id) {
    if (state_ != 0) {
      return database_->query(
          falling_
              ? "SELECT id FROM tasks WHERE pool = ? AND state = ? AND id <= ? ORDER BY id DESC"
              : "SELECT id FROM tasks WHERE pool = ? AND state = ? AND id >= ? ORDER BY id",
          key_, state_, id);
    }
    if (!key_.empty()) {
      return database_->query(
          falling_ ? "SELECT task FROM labels WHERE label = ? AND task <= ? ORDER BY task DESC"
                   : "SELECT task FROM labels WHERE label = ? AND task >= ? ORDER BY task",
          key_, id);
    }
    return database_->query(falling_ ? "SELECT id FROM tasks WHERE id <= ? ORDER BY id DESC"
                                     : "SELECT id FROM tasks WHERE id >= ? ORDER BY id",
                            id);
  }

  Connection* database_;
  bool falling_;
  std::string key_;
  int state_;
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

// One seek for each, where DISTINCT would read the whole index.
std::vector<std::string> pools_with_tasks(Connection& database) {
  std::vector<std::string> pools;
  for (;;) {
    const std::string last = pools.empty() ? "" : pools.back();
    Query row = database.query("SELECT pool FROM tasks WHERE pool > ? ORDER BY pool LIMIT 1", last);
    if (!row.next()) return pools;
    pools.emplace_back(row.bytes(0));
  }
}

std::vector<Condition> conditions_of(Connection& database, const v1::TaskFilter& filter,
                                     bool falling) {
  std::vector<Condition> conditions;
  for (const auto& [key, value] : filter.labels()) {
    conditions.push_back({IndexCursor(database, falling, label_text(key, value))});
  }
  const auto& states = filter.states();
  if (!filter.pool().empty() || !states.empty()) {
    Condition& condition = conditions.emplace_back();
    for (const std::string& pool :
         filter.pool().empty() ? pools_with_tasks(database) : std::vector{filter.pool()}) {
      for (int state = v1::TASK_STATE_WAITING; state <= v1::TaskState_MAX; ++state) {
        if (!states.empty() && std::count(states.begin(), states.end(), state) == 0) continue;
        condition.emplace_back(database, falling, pool, state);
      }
    }
  }
  if (conditions.empty()) conditions.push_back({IndexCursor(database, falling)});
  return conditions;
}

}  // namespace

std::vector<TaskId> search(Connection& database, const v1::TaskFilter& filter, Range range) {
  const auto after = static_cast<Position>(std::min<TaskId>(range.after, kEnd - 1));
  Position target = !range.falling ? after + 1 : after == 0 ? -kEnd : 1 - after;
  std::vector<TaskId> ids;
  const auto is_done = [&] { return target == kEnd || ids.size() >= range.limit; };
  while (!is_done()) {
    database.transaction([&] {
      std::vector<Condition> conditions = conditions_of(database, filter, range.falling);
      for (int step = 0; step < kStepsPerSnapshot && !is_done(); ++step) {
        const Position proposed = target;
        for (Condition& condition : conditions) {
          if (target != kEnd) target = seek_any(condition, target);
        }
        const bool all_agree = target == proposed || (conditions.size() == 1 && target != kEnd);
        if (all_agree) ids.push_back(std::abs(target++));
      }
    });
  }
  return ids;
}

}  // namespace poold::store
