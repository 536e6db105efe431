#include "task/retention.h"

#include <spdlog/spdlog.h>

#include <charconv>

#include "output/frames.h"
#include "task/engine.h"
#include "task/history.h"

namespace poold::task {
namespace {

using namespace std::chrono_literals;

constexpr Duration kBusyInterval = 1s;
constexpr Duration kIdleInterval = 30s;
// Few enough that commits are not held up for long.
constexpr std::size_t kTasksPerRound = 2000;

}  // namespace

Duration Retention::tend(std::size_t tasks_written) {
  written_since_round_ += tasks_written;
  const Clock::time_point now = Clock::now();
  if (now < next_round_) return next_round_ - now;

  const config::Retention bounds = [this] {
    const auto state = engine_.lock();
    trim_history(*state, /*thoroughly=*/true);
    return state->settings().retention;
  }();
  const std::size_t written = std::exchange(written_since_round_, 0);
  try {
    // The limit keeps ahead of the writers.
    if (prune(bounds, std::max(kTasksPerRound, 2 * tasks_written))) return {};
  } catch (const store::StoreError& error) {
    spdlog::warn("cannot prune the history: {}", error.what());
  }
  next_round_ = now + kBusyInterval;
  can_shrink_ |= written > 0;
  if (written > 0) return kBusyInterval;
  if (std::exchange(can_shrink_, false)) shrink();
  return std::clamp(bounds.max_age / 4, kBusyInterval, kIdleInterval);
}

bool Retention::prune(const config::Retention& bounds, std::size_t limit) {
  const std::vector<TaskId> ids = writer_.expired(
      {wall_clock_now() - bounds.max_age.count(), bounds.max_tasks, bounds.max_bytes}, limit,
      [this](TaskId id) { return engine_.lock()->pins.contains(id); });
  if (ids.empty()) return false;
  // The files go first: on a full disk, that is what lets the rows be deleted.
  for (const TaskId id : ids) {
    const TaskPtr task = engine_.find(id);
    if (task && task->file_bytes() > 0) {
      remove_output(engine_.state_dir, id, task->progress().attempts_size());
    }
  }
  writer_.erase(ids);
  can_shrink_ = true;
  return ids.size() == limit;
}

void Retention::shrink() {
  try {
    writer_.checkpoint();
  } catch (const store::StoreError& error) {
    spdlog::warn("cannot empty the write-ahead log: {}", error.what());
  }
}

void remove_output(const std::filesystem::path& state_dir, TaskId task, int attempts) {
  std::error_code ignored;
  for (int attempt = 1; attempt <= attempts; ++attempt) {
    std::filesystem::remove_all(output::folder_of(state_dir, task, attempt), ignored);
  }
}

void remove_orphaned_output(Engine& engine) {
  std::error_code ignored;
  for (const auto& folder :
       std::filesystem::directory_iterator(output::root_in(engine.state_dir), ignored)) {
    const std::string name = folder.path().filename();
    TaskId id = 0;
    std::from_chars(name.data(), name.data() + name.size(), id);
    if (id != 0 && !engine.find(id)) std::filesystem::remove_all(folder.path(), ignored);
  }
}

}  // namespace poold::task
