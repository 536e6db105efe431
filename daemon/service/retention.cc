#include "service/retention.h"

#include <spdlog/spdlog.h>

#include <charconv>

#include "engine/history.h"
#include "model/refusal.h"
#include "output/reader.h"

namespace poold::service {
namespace {

constexpr Duration kBusyInterval = std::chrono::seconds(1);
constexpr Duration kIdleInterval = std::chrono::seconds(30);

void note_removals(engine::State& state, std::span<const store::Expired> tasks,
                   std::span<const TermHash> pools) {
  if (!state.feed.is_watched()) return;
  absl::flat_hash_map<TermHash, std::string> names;
  for (const auto& [name, pool] : state.pools) names[term_for(Field::kPool, name)] = name;
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    engine::note_task_change(state, names[pools[i]], tasks[i].id);
  }
}

}  // namespace

model::Time Retention::prune_some(std::size_t tasks_just_written) {
  has_written_since_round_ |= tasks_just_written > 0;
  const model::Time now = model::Clock::now();
  if (now < next_round_) return next_round_;

  const auto settings = driver_.ask([](engine::State& state) {
    engine::review_history(state);
    return state.settings;
  });
  try {
    // At least as many as were written, which keeps ahead of the writers.
    for (std::size_t pruned = 0; const std::size_t slice = prune_slice(*settings);) {
      if ((pruned += slice) > tasks_just_written) return now;
    }
  } catch (const store::StoreError& error) {
    spdlog::warn("cannot prune the history: {}", error.what());
  }
  if (std::exchange(has_written_since_round_, false)) {
    can_shrink_ = true;
    return next_round_ = now + kBusyInterval;
  }
  can_shrink_ = can_shrink_ && shrink();
  if (can_shrink_) return now;
  next_round_ = now + kBusyInterval;
  return now + std::clamp(settings->retention.max_age / 4, kBusyInterval, kIdleInterval);
}

std::size_t Retention::prune_slice(const config::Settings& settings) {
  if (*is_held_) return 0;
  const config::Retention& bounds = settings.retention;
  const std::vector<store::Expired> tasks = store_.expired(
      {wall_clock_now() - bounds.max_age.count(), bounds.max_tasks, bounds.max_bytes},
      [this](model::TaskId id) {
        return !driver_.read(
            [id](engine::State& state) { return engine::allow_pruning(state, id); });
      });
  erase(tasks);
  return tasks.size();
}

std::size_t Retention::remove(std::vector<store::Expired> tasks) {
  if (*is_held_ && !tasks.empty()) {
    model::refuse(v1::ERROR_REASON_WRONG_STATE, "a backup is under way; clean once it has ended");
  }
  driver_.inspect([&](engine::State& state) {
    // A task stays in memory until its end is stored.
    std::erase_if(tasks, [&](const store::Expired& task) {
      return state.find(task.id) != nullptr || !engine::allow_pruning(state, task.id);
    });
  });
  erase(tasks);
  return tasks.size();
}

Cleanup Retention::hold_for_backup() {
  if (is_held_->exchange(true)) {
    model::refuse(v1::ERROR_REASON_WRONG_STATE, "another backup is under way");
  }
  return Cleanup([is_held = is_held_] { *is_held = false; });
}

void Retention::erase(std::span<const store::Expired> tasks) {
  if (tasks.empty()) return;
  // The files go first, so that a crash leaves none without a row.
  for (const auto& [id, attempts] : tasks) {
    node_.remove_output({id, static_cast<std::uint32_t>(attempts)});
  }
  try {
    store_.erase(tasks);
  } catch (const store::StoreError&) {
    index_.doubt(tasks);
    throw;
  }
  const std::vector<TermHash> pools = index_.remove(tasks);
  driver_.change([&](engine::State& state) {
    state.history.being_pruned.clear();
    note_removals(state, tasks, pools);
  });
  can_shrink_ = true;
}

bool Retention::shrink() {
  try {
    return store_.shrink();
  } catch (const store::StoreError& error) {
    spdlog::warn("cannot shrink the store: {}", error.what());
    return false;
  }
}

void remove_orphaned_output(const std::filesystem::path& state_dir,
                            const std::function<bool(model::TaskId)>& exists) {
  std::error_code ignored;
  for (const auto& folder :
       std::filesystem::directory_iterator(output::root_in(state_dir), ignored)) {
    const std::string name = folder.path().filename();
    model::TaskId id = 0;
    std::from_chars(name.data(), name.data() + name.size(), id);
    if (id != 0 && !exists(id)) std::filesystem::remove_all(folder.path(), ignored);
  }
}

}  // namespace poold::service
