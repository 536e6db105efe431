#include "engine/hooks.h"

#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include "engine/history.h"
#include "store/error.h"

namespace poold::engine {
namespace {

constexpr Duration kFirstHookBackoff = std::chrono::seconds(1);
constexpr Duration kLongestHookBackoff = std::chrono::minutes(10);

// The name says it all, but a store may not tell an empty record from none.
constexpr const char* kDebtRecord = "owed";

std::string debt_name(const std::string& hook, TaskId task) {
  return fmt::format("{}/{}", hook, task);
}

bool wants(const config::HookSettings& hook, const Task& task) {
  return (hook.on.empty() || hook.on.contains(task.state)) &&
         (hook.pools.empty() || hook.pools.contains(task.spec().pool()));
}

void add_debt(State& state, Hook& hook, TaskId task, Hook::Debt debt) {
  hook.debts.emplace(task, debt);
  hook.bytes_held += debt.bytes_held;
  pin(state, {&task, 1});
}

// It may still be in the queue.
void erase_debt(State& state, const std::string& name, Hook& hook, TaskId task) {
  const auto debt = hook.debts.extract(task);
  if (!debt) return;
  hook.bytes_held -= debt.mapped().bytes_held;
  unpin(state, {&task, 1});
  if (!debt.mapped().is_durable) return;
  state.journal.note_record(store::RecordKind::kHookDebt, debt_name(name, task), std::nullopt);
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
    while (!stays && !hook.debts.empty()) erase_debt(state, name, hook, hook.debts.begin()->first);
    next = stays ? std::next(next) : hooks.erase(next);
  }
}

void restore_debt(State& state, const std::string& record_name) {
  const std::size_t slash = record_name.find('/');
  TaskId task = 0;
  if (slash == std::string::npos || !absl::SimpleAtoi(record_name.substr(slash + 1), &task)) {
    throw store::unreadable("what is owed to a hook");
  }
  Hook& hook = state.hooks.by_name[record_name.substr(0, slash)];
  add_debt(state, hook, task, {});
  hook.queue.emplace(state.now, task);
}

void owe_to_hooks(State& state, const Task& task) {
  for (const auto& [name, settings] : state.settings->hooks) {
    if (!wants(settings, task)) continue;
    Hook& hook = state.hooks.by_name[name];
    if (hook.debts.size() >= kMostDebtsOfHook ||
        (!task.durable && hook.bytes_held >= kMostBytesHeldByHook)) {
      ++hook.dropped;
      continue;
    }
    add_debt(state, hook, task.id,
             {.is_durable = task.durable, .bytes_held = task.durable ? 0 : task.bytes()});
    if (!task.durable) continue;
    state.journal.note_record(store::RecordKind::kHookDebt, debt_name(name, task.id), kDebtRecord);
  }
}

void queue_for_hooks(State& state, const Task& task) {
  for (auto& [name, hook] : state.hooks.by_name) {
    if (hook.debts.contains(task.id)) hook.queue.emplace(state.now, task.id);
  }
}

void withdraw_from_hooks(State& state, const Task& task) {
  for (auto& [name, hook] : state.hooks.by_name) erase_debt(state, name, hook, task.id);
}

bool on_hook_ended(State& state, const HookRun& run, const std::string& failure) {
  const auto found = state.hooks.by_name.find(run.hook);
  if (found == state.hooks.by_name.end() || found->second.running != run.task) return true;
  Hook& hook = found->second;
  hook.running = 0;
  hook.last_failure = failure;
  const auto debt = hook.debts.find(run.task);
  if (debt == hook.debts.end()) return true;
  if (!failure.empty() && debt->second.failures++ < run.settings->hooks.at(run.hook).retries) {
    hook.queue.emplace(state.now + backoff_after(debt->second.failures), run.task);
    return true;
  }
  hook.given_up += !failure.empty();
  erase_debt(state, run.hook, hook, run.task);
  return failure.empty();
}

bool are_hooks_busy(const State& state) {
  return std::ranges::any_of(state.hooks.by_name, [&](const auto& entry) {
    const auto& [name, hook] = entry;
    // Debts that are neither running nor queued wait for their commit.
    return hook.running != 0 || hook.debts.size() > hook.queue.size() ||
           next_run_time(state, name, hook) <= state.now;
  });
}

void start_hooks(State& state) {
  for (auto& [name, hook] : state.hooks.by_name) {
    while (next_run_time(state, name, hook) <= state.now) {
      const TaskId task = hook.queue.extract(hook.queue.begin()).value().second;
      if (!hook.debts.contains(task)) continue;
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
