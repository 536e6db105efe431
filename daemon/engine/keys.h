#pragma once

#include "engine/state.h"

// How many tasks with one key run at once, and how often they start. A key is known while it has
// unfinished tasks, or starts that count against its rate.
namespace poold::engine {

// For a task that may not be accepted yet. Null if it has none, or is the first with it.
Key* find_key(const Pool& pool, const Task& newcomer);
inline bool limits_keys(const Pool& pool) {
  return pool.config().key_limit() > 0 || pool.config().key_rate().count() > 0;
}

// Whether one more of its tasks would be too many, besides `kept` that have a place kept for them.
bool is_at_limit(const Pool& pool, const Key& key, std::size_t kept);
// When the rate allows one more; not in the future if it does now.
Time next_start_time(const Pool& pool, const Key& key, std::size_t kept);
// Both together.
bool is_throttled(const State& state, const Pool& pool, const Key& key, std::size_t kept);

// A task's life. A start that an earlier server made is not `is_new`.
void join_key(State& state, Task& task);
void start_under_key(State& state, Task& task, bool is_new);
void stop_under_key(State& state, Task& task);
void leave_key(State& state, Pool& pool, Task& task);

// Lets its parked tasks go on if they may, or sets its timer, or forgets it.
void review_key(State& state, Pool& pool, Key& key);
void review_all_keys(State& state, Pool& pool);
void forget_all_keys(State& state, Pool& pool);
void fire_key_timers(State& state);

// For recovery, with a record of RecordKind::kKey.
void restore_key(State& state, const std::string& name, const std::string& bytes);

}  // namespace poold::engine
