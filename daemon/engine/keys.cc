#include "engine/keys.h"

#include "engine/wait_queues.h"
#include "store/error.h"
#include "store/records.pb.h"

namespace poold::engine {
namespace {

// Zero if there is no rate.
Duration period_of(const Pool& pool) {
  const v1::Rate& rate = pool.config().key_rate();
  return rate.count() > 0 ? to_duration(rate.period()) : Duration();
}

Key& find_or_add_key(State& state, Pool& pool, std::string_view text) {
  if (const auto found = pool.keys.find(text); found != pool.keys.end()) return *found->second;
  auto key = std::make_unique<Key>(Key{.serial = ++pool.serials, .text = std::string(text)});
  ++state.key_count;
  text = key->text;
  return *pool.keys.emplace(text, std::move(key)).first->second;
}

void set_key_timer(State& state, Pool& pool, Key& key, std::optional<Time> deadline) {
  if (key.timer == deadline) return;
  if (key.timer) state.key_timers.erase({*key.timer, key.serial, pool.name});
  key.timer = deadline;
  if (deadline) state.key_timers[{*deadline, key.serial, pool.name}] = {&pool, &key};
}

void store_key(State& state, const Pool& pool, Key& key, std::optional<std::string> record) {
  key.is_stored = record.has_value();
  state.journal.note_record(store::RecordKind::kKey, pool.name + "/" + key.text, std::move(record));
}

void forget_key(State& state, Pool& pool, Key& key) {
  set_key_timer(state, pool, key, std::nullopt);
  if (key.is_stored) store_key(state, pool, key, std::nullopt);
  --state.key_count;
  pool.keys.erase(pool.keys.find(key.text));
}

std::vector<Key*> all_keys(const Pool& pool) {
  std::vector<Key*> keys;
  for (const auto& [text, key] : pool.keys) keys.push_back(key.get());
  return keys;
}

}  // namespace

Key* find_key(const Pool& pool, const Task& newcomer) {
  if (pool.keys.empty()) return nullptr;
  const auto found = pool.keys.find(newcomer.spec().key());
  return found != pool.keys.end() ? found->second.get() : nullptr;
}

bool is_at_limit(const Pool& pool, const Key& key, std::size_t kept) {
  return pool.config().key_limit() > 0 && key.running + kept >= pool.config().key_limit();
}

Time next_start_time(const Pool& pool, const Key& key, std::size_t kept) {
  const std::size_t most = pool.config().key_rate().count();
  if (most == 0 || key.starts.size() + kept < most) return Time::min();
  return kept >= most ? Time::max() : key.starts.back(most - kept - 1) + period_of(pool);
}

bool is_throttled(const State& state, const Pool& pool, const Key& key, std::size_t kept) {
  return is_at_limit(pool, key, kept) || next_start_time(pool, key, kept) > state.now;
}

void join_key(State& state, Task& task) {
  const std::string_view text = task.spec().key();
  if (!text.empty()) ++(task.key = &find_or_add_key(state, *task.pool(), text))->unfinished;
}

void start_under_key(State& state, Task& task, bool is_new) {
  Pool& pool = *task.pool();
  Key* key = task.key;
  if (key == nullptr) return;
  ++key->running;
  open_gate(state, pool, key->serial);
  if (is_new && period_of(pool) > Duration::zero()) {
    key->starts.forget_up_to(state.now - period_of(pool));
    key->starts.add(state.now);
    if (task.durable) {
      stored::Key record;
      record.set_starts(key->starts.size());
      record.set_latest_start(state.wall_now);
      store_key(state, pool, *key, record.SerializeAsString());
    }
  }
  review_key(state, pool, *key);
}

void stop_under_key(State& state, Task& task) {
  Key* key = task.key;
  if (key == nullptr) return;
  --key->running;
  review_key(state, *task.pool(), *key);
}

void leave_key(State& state, Pool& pool, Task& task) {
  Key* key = std::exchange(task.key, nullptr);
  if (key == nullptr) return;
  --key->unfinished;
  open_gate(state, pool, key->serial);
  review_key(state, pool, *key);
}

// One task of a lane at a time is enough: when that starts or ends, this is called again.
void review_key(State& state, Pool& pool, Key& key) {
  TaskQueue& queue = pool.scheduler.queue();
  std::optional<Time> deadline;
  if (key.unfinished == 0) {
    key.starts.forget_up_to(state.now - period_of(pool));
    if (key.starts.size() == 0) return forget_key(state, pool, key);
    deadline = key.starts.back() + period_of(pool);
  } else if (queue.has_parked(key.serial) && !is_at_limit(pool, key, key.earmarks)) {
    const Time next = next_start_time(pool, key, key.earmarks);
    if (next <= state.now) {
      queue.unpark_some(key.serial);
      state.touch(pool);
    } else if (next != Time::max()) {
      deadline = next;
    }
  }
  set_key_timer(state, pool, key, deadline);
}

void review_all_keys(State& state, Pool& pool) {
  for (Key* key : all_keys(pool)) review_key(state, pool, *key);
}

void forget_all_keys(State& state, Pool& pool) {
  for (Key* key : all_keys(pool)) forget_key(state, pool, *key);
}

void fire_key_timers(State& state) {
  auto& timers = state.key_timers;
  for (; !timers.empty() && std::get<Time>(timers.begin()->first) <= state.now && state.can_work();
       --state.work_left) {
    const auto [pool, key] = timers.begin()->second;
    review_key(state, *pool, *key);
  }
}

// Only the latest start's time is stored. Taking it for every start can only slow the key down.
void restore_key(State& state, const std::string& name, const std::string& bytes) {
  stored::Key record;
  const std::size_t slash = name.find('/');
  if (!record.ParseFromString(bytes) || slash == std::string::npos) {
    throw store::unreadable("a key");
  }
  const auto found = state.pools.find(name.substr(0, slash));
  if (found == state.pools.end()) {
    return state.journal.note_record(store::RecordKind::kKey, name, std::nullopt);
  }
  Pool& pool = found->second;
  Key& key = find_or_add_key(state, pool, std::string_view(name).substr(slash + 1));
  key.is_stored = true;
  const Duration age(std::max<std::int64_t>(state.wall_now - record.latest_start(), 0));
  key.starts.add(state.now - age, std::min(record.starts(), pool.config().key_rate().count()));
  review_key(state, pool, key);
}

}  // namespace poold::engine
