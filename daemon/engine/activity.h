#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "engine/task.h"

// What each pool has done in each minute of the last day, by the wall clock. It is kept in the
// store's records, and goes with its pool.
namespace poold::engine {

struct Pool;
struct State;

inline constexpr Duration kLongestActivitySpan = std::chrono::hours(24);
// Counts are stored this long after the first that is not, so a crash loses no more.
inline constexpr Duration kLongestUnstoredActivity = std::chrono::seconds(5);

struct ActivityCounts {
  ActivityCounts& operator+=(const ActivityCounts& other);
  bool operator==(const ActivityCounts&) const = default;

  std::uint64_t succeeded = 0;
  std::uint64_t failed = 0;
  std::uint64_t cancelled = 0;
  std::uint64_t rejected = 0;
  std::uint64_t attempts = 0;
  double seconds_queued = 0;  // By those attempts.
};

struct Activity {
  struct Hour {
    std::int64_t number = 0;  // Since the epoch.
    bool is_stored = true;
    std::array<ActivityCounts, 60> minutes;
  };

  // A ring, in which an hour takes the place of the one that came 25 before it. So nothing has to
  // expire, and a clock that is wrong for a while costs only as many hours as it shows.
  std::map<std::int64_t, Hour> hours;
  // The minute that was last counted in, unless that has been stored since.
  ActivityCounts* current = nullptr;
  model::WallTime current_since = 0;
};

struct ActivityPeriod {
  model::WallTime start = 0;
  ActivityCounts counts;
};

// The pool's counts for this minute, to be added to.
ActivityCounts& activity_now(State& state, Pool& pool);
// For a task that has just ended, and still has its pool.
void count_end(State& state, const Task& task);

// The pools' sums over as many periods as make up the span, up to the one that is going on. The
// step is whole minutes that divide an hour.
std::vector<ActivityPeriod> activity_of(const State& state, const std::vector<Pool*>& pools,
                                        Duration span, Duration step);

// Notes the counts that the store does not have.
void store_activity(State& state);
// For step(). A server that is stopping does not wait.
void store_activity_if_due(State& state);
void delete_activity(State& state, const Pool& pool);
// For recovery, with a record of RecordKind::kActivity, once every pool is there.
void restore_activity(State& state, const std::string& name, const std::string& bytes);

}  // namespace poold::engine
