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
    if (prune(bounds, std::max<std::size_t>(1, 2 * tasks_written))) return {};
  } catch (const store::StoreError& error) {
    spdlog::warn("cannot prune the history: {}", error.what());
  }
  next_round_ = now + kBusyInterval;
  can_shrink_ |= written > 0;
  if (written > 0) return kBusyInterval;
  can_shrink_ = can_shrink_ && shrink();
  if (can_shrink_) {
    next_round_ = now;
    return {};
  }
  return std::clamp(bounds.max_age / 4, kBusyInterval, kIdleInterval);
}

bool Retention::prune(const config::Retention& bounds, std::size_t limit) {
  for (std::size_t erased = 0; erased < limit;) {
    const std::vector<store::Expired> tasks = engine_.store.expired(
        {wall_clock_now() - bounds.max_age.count(), bounds.max_tasks, bounds.max_bytes},
        [this](TaskId id) { return engine_.lock()->pins.contains(id); });
    if (tasks.empty()) return false;
    // The files go first, so that a crash leaves none without a row.
    for (const auto& [id, attempts] : tasks) remove_output(engine_.state_dir, id, attempts);
    engine_.store.erase(tasks);
    can_shrink_ = true;
    erased += tasks.size();
  }
  return true;
}

bool Retention::shrink() {
  try {
    return engine_.store.shrink();
  } catch (const store::StoreError& error) {
    spdlog::warn("cannot shrink the store: {}", error.what());
    return false;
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
