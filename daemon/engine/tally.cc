#include "engine/tally.h"

#include <fmt/format.h>

#include "common/text.h"
#include "engine/state.h"

namespace poold::engine {
namespace {

constexpr std::size_t kMostHandlersTallied = 200;
constexpr int kFailuresLoggedPerWindow = 20;
constexpr auto kFailureLogWindow = std::chrono::minutes(1);

HandlerFigures& figures_of(FiguresByHandler& handlers, std::string_view handler) {
  if (const auto found = handlers.find(handler); found != handlers.end()) return found->second;
  return handlers[std::string(handlers.size() < kMostHandlersTallied ? handler : "(other)")];
}

std::string failure_line(const Task& task) {
  const model::Spec& spec = task.spec();
  std::string line = fmt::format("task {}", task.id);
  if (!spec.name().empty()) line += fmt::format(" [{}]", spec.name());
  line += fmt::format(" failed in pool {}", spec.pool());
  if (spec.is_call()) line += ", handler " + spec.handler();
  if (!spec.owner().name.empty()) line += ", owner " + spec.owner().name;
  return printable(line + ": " + as_message(task.progress().reason));
}

void log_failure(State& state, const Task& task) {
  Tally& tally = state.tally;
  std::vector<std::string>& lines = state.effects.warnings;
  if (state.now >= tally.window_end) {
    tally.window_end = state.now + kFailureLogWindow;
    tally.logged_in_window = 0;
    if (const std::uint64_t count = std::exchange(tally.not_logged, 0)) {
      lines.push_back(fmt::format("{} earlier failures of tasks were not logged", count));
    }
  }
  if (tally.logged_in_window < kFailuresLoggedPerWindow) {
    ++tally.logged_in_window;
    lines.push_back(failure_line(task));
  } else if (tally.not_logged++ == 0) {
    lines.push_back(fmt::format(
        "more than {} tasks have failed within a minute, and the rest are not logged; see "
        "'poolctl list --state failed,timed_out --group-by reason'",
        kFailuresLoggedPerWindow));
  }
}

}  // namespace

void tally_end(State& state, const Task& task) {
  if (task.state == v1::TASK_STATE_FAILED || task.state == v1::TASK_STATE_TIMED_OUT) {
    log_failure(state, task);
  }
  if (!task.spec().is_call()) return;
  HandlerFigures& figures = figures_of(state.tally.handlers, task.spec().handler());
  ++figures.ended[task.state];
  const auto& attempts = task.progress().attempts;
  if (!attempts.empty()) figures.run_time.add(attempts.back().outcome.run_time);
}

FiguresByHandler figures_by_handler(const State& state) {
  FiguresByHandler handlers = state.tally.handlers;
  // A counter that first appears with its first failure would show no rise.
  for (const std::string_view name : config::handler_names(*state.settings)) {
    figures_of(handlers, name);
  }
  for (const auto& [name, pool] : state.pools) {
    for (const auto& [spec, lane] : pool.lanes) {
      if (!spec->handler || lane.unfinished == 0) continue;
      figures_of(handlers, *spec->handler).unfinished += lane.unfinished;
    }
  }
  return handlers;
}

Duration longest_wait(const State& state, const Pool& pool) {
  Time earliest = std::min(state.now, pool.scheduler.queue().earliest_arrival());
  for (const Task* task : pool.scheduler.reserved()) earliest = std::min(earliest, task->queued_at);
  return state.now - earliest;
}

}  // namespace poold::engine
