#include "engine/hooks.h"

#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include "engine/history.h"
#include "store/error.h"

namespace poold::engine {
namespace {

constexpr Duration kFirstHookBackoff = std::chrono::seconds(1);
constexpr Duration kLongestHookBackoff = std::chrono::minutes(10);

// A record's name holds all that there is to know. It has a text too, as a store may not tell an
// empty record from none.
constexpr const char* kDeliveryRecord = "owed";

std::string delivery_name(const std::string& hook, TaskId task) {
  return fmt::format("{}/{}", hook, task);
}

bool wants(const config::HookSettings& hook, const Task& task) {
  return (hook.on.empty() || hook.on.contains(task.state)) &&
         (hook.pools.empty() || hook.pools.contains(task.spec().pool()));
}

void add_delivery(State& state, Hook& hook, TaskId task, Hook::Delivery delivery) {
  hook.backlog.emplace(task, delivery);
  hook.bytes_held += delivery.bytes_held;
  pin(state, {&task, 1});
}

// It may still be in the queue.
void erase_delivery(State& state, const std::string& name, Hook& hook, TaskId task) {
  const auto delivery = hook.backlog.extract(task);
  if (!delivery) return;
  hook.bytes_held -= delivery.mapped().bytes_held;
  unpin(state, {&task, 1});
  if (!delivery.mapped().is_durable) return;
  state.journal.note_record(store::RecordKind::kHookDelivery, delivery_name(name, task),
                            std::nullopt);
}

Duration backoff_after(std::uint32_t failures) {
  constexpr std::uint32_t kMostDoublings = 20;
  return std::min(kFirstHookBackoff * (1 << std::min(failures - 1, kMostDoublings)),
                  kLongestHookBackoff);
}

Time next_run_time(const State& state, const std::string& name, const Hook& hook) {
  const bool can_run = hook.running == 0 && !hook.queue.empty() &&
                       state.phase != Phase::kStarting && state.settings->hooks.contains(name);
  return can_run ? hook.queue.begin()->first : Time::max();
}

}  // namespace

void drop_removed_hooks(State& state) {
  auto& hooks = state.hooks.by_name;
  for (auto next = hooks.begin(); next != hooks.end();) {
    auto& [name, hook] = *next;
    const bool stays = state.settings->hooks.contains(name);
    while (!stays && !hook.backlog.empty())
      erase_delivery(state, name, hook, hook.backlog.begin()->first);
    next = stays ? std::next(next) : hooks.erase(next);
  }
}

void restore_delivery(State& state, const std::string& record_name) {
  const std::size_t slash = record_name.find('/');
  TaskId task = 0;
  if (slash == std::string::npos || !absl::SimpleAtoi(record_name.substr(slash + 1), &task)) {
    throw store::unreadable("a hook's backlog");
  }
  Hook& hook = state.hooks.by_name[record_name.substr(0, slash)];
  add_delivery(state, hook, task, {});
  hook.queue.emplace(state.now, task);
}

void add_to_hook_backlogs(State& state, const Task& task) {
  for (const auto& [name, settings] : state.settings->hooks) {
    if (!wants(settings, task)) continue;
    Hook& hook = state.hooks.by_name[name];
    if (hook.backlog.size() >= kLongestHookBacklog ||
        (!task.durable && hook.bytes_held >= kMostBytesHeldByHook)) {
      ++hook.dropped;
      continue;
    }
    add_delivery(state, hook, task.id,
                 {.is_durable = task.durable, .bytes_held = task.durable ? 0 : task.bytes()});
    if (!task.durable) continue;
    state.journal.note_record(store::RecordKind::kHookDelivery, delivery_name(name, task.id),
                              kDeliveryRecord);
  }
}

void queue_for_hooks(State& state, const Task& task) {
  for (auto& [name, hook] : state.hooks.by_name) {
    if (hook.backlog.contains(task.id)) hook.queue.emplace(state.now, task.id);
  }
}

void withdraw_from_hooks(State& state, const Task& task) {
  for (auto& [name, hook] : state.hooks.by_name) erase_delivery(state, name, hook, task.id);
}

bool on_hook_ended(State& state, const HookRun& run, const std::string& failure) {
  const auto found = state.hooks.by_name.find(run.hook);
  if (found == state.hooks.by_name.end() || found->second.running != run.task) return true;
  Hook& hook = found->second;
  hook.running = 0;
  hook.last_failure = failure;
  const auto delivery = hook.backlog.find(run.task);
  if (delivery == hook.backlog.end()) return true;
  if (!failure.empty() && delivery->second.failures++ < run.settings->hooks.at(run.hook).retries) {
    hook.queue.emplace(state.now + backoff_after(delivery->second.failures), run.task);
    return true;
  }
  hook.given_up += !failure.empty();
  erase_delivery(state, run.hook, hook, run.task);
  return failure.empty();
}

bool are_hooks_busy(const State& state) {
  return std::ranges::any_of(state.hooks.by_name, [&](const auto& entry) {
    const auto& [name, hook] = entry;
    // Deliveries that are neither running nor queued wait for their commit.
    return hook.running != 0 || hook.backlog.size() > hook.queue.size() ||
           next_run_time(state, name, hook) <= state.now;
  });
}

void start_hooks(State& state) {
  for (auto& [name, hook] : state.hooks.by_name) {
    while (next_run_time(state, name, hook) <= state.now) {
      const TaskId task = hook.queue.extract(hook.queue.begin()).value().second;
      if (!hook.backlog.contains(task)) continue;
      hook.running = task;
      state.hooks.to_run.push_back({name, task, state.settings});
      if (state.hooks.runner) state.wake(state.hooks.runner);
    }
  }
}

Time next_look_at_hooks(const State& state) {
  Time next = Time::max();
  for (const auto& [name, hook] : state.hooks.by_name) {
    next = std::min(next, next_run_time(state, name, hook));
  }
  return next;
}

}  // namespace poold::engine
