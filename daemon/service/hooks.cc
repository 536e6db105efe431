#include "service/hooks.h"

#include <spdlog/spdlog.h>

#include "api/json.h"
#include "common/text.h"
#include "engine/hooks.h"
#include "service/driver.h"

namespace poold::service {
namespace {

// As `poolctl --json wait` prints it.
std::string json_line_of(const Snapshot& task) {
  v1::Task view;
  describe(task, Caller::local_admin(), Detail::kWithResult, view);
  return json_of(view) + '\n';
}

// On any thread. Only the first of a row of failures is logged, and each task that is given up.
void end_hook_run(Driver& driver, const engine::HookRun& run, const std::string& failure,
                  const std::string& last_line) {
  bool was_failing = false;
  const bool is_kept = driver.ask([&](engine::State& state) {
    const auto hook = state.hooks.by_name.find(run.hook);
    was_failing = hook != state.hooks.by_name.end() && !hook->second.last_failure.empty();
    return engine::on_hook_ended(state, run, failure);
  });
  const std::string why = printable(last_line.empty() ? failure : failure + ": " + last_line);
  if (!is_kept) {
    spdlog::error("hook {} gave up on task {}: {}", run.hook, run.task, why);
  } else if (!failure.empty() && !was_failing) {
    spdlog::warn("hook {} failed for task {}, and will be tried again: {}", run.hook, run.task,
                 why);
  } else if (failure.empty() && was_failing) {
    spdlog::info("hook {} works again", run.hook);
  }
}

// In the background, as it may read the store.
void start_hook_run(Driver& driver, Tasks tasks, node::Node& node, const engine::HookRun& run) try {
  const config::HookSettings& hook = run.settings->hooks.at(run.hook);
  node::Program program{.argv = hook.run,
                        .cwd = hook.cwd,
                        .env = hook.env,
                        .input = json_line_of(tasks.require_own(Caller::local_admin(), run.task)),
                        .timeout = hook.timeout,
                        .kill_grace = run.settings->kill_grace,
                        .on_end = std::bind_front(&end_hook_run, std::ref(driver), run)};
  for (const std::string& address : run.settings->listen) {
    if (address.starts_with("unix:")) program.env.try_emplace("POOLD_ADDR", address);
  }
  program.env["POOLD_HOOK"] = run.hook;
  program.env["POOLD_TASK_ID"] = std::to_string(run.task);
  node.run_program(std::move(program));
} catch (const std::runtime_error& error) {
  end_hook_run(driver, run, as_message(error.what()), {});
}

void add_warnings(const engine::State& state, const std::string& name, const engine::Hook& hook,
                  std::vector<std::string>& warnings) {
  if (!state.settings->hooks.contains(name)) {
    warnings.push_back(fmt::format(
        "hook {} is not configured, and has a backlog of {}; a reload without it drops that", name,
        hook.backlog.size()));
  }
  if (!hook.last_failure.empty()) {
    warnings.push_back(fmt::format("hook {} is failing, with a backlog of {}: {}", name,
                                   hook.backlog.size(), hook.last_failure));
  }
  if (hook.given_up > 0) {
    warnings.push_back(fmt::format("hook {} has given up on {} of its tasks; the log names them",
                                   name, hook.given_up));
  }
  if (hook.dropped > 0) {
    warnings.push_back(fmt::format(
        "hook {} has missed {} of its tasks, as its backlog was full ({} tasks, or {} in memory)",
        name, hook.dropped, engine::kLongestHookBacklog,
        format_size(engine::kMostBytesHeldByHook)));
  }
}

}  // namespace

void serve_hooks(Driver& driver, store::Store& store, node::Node& node) {
  const auto start_runs = [&driver, &store, &node] {
    const std::vector<engine::HookRun> runs =
        driver.read([](engine::State& state) { return std::exchange(state.hooks.to_run, {}); });
    for (const engine::HookRun& run : runs)
      start_hook_run(driver, {driver, store, node}, node, run);
  };
  auto runner = std::make_shared<engine::Waiter>();
  runner->wake = [&driver, start_runs] { driver.in_background(start_runs); };
  driver.inspect([&](engine::State& state) { state.hooks.runner = std::move(runner); });
}

std::vector<std::string> hook_warnings(Driver& driver, const Caller& caller) {
  std::vector<std::string> warnings;
  // A hook may serve any pool.
  if (caller.uid || !caller.token.pools().empty()) return warnings;
  driver.inspect([&](const engine::State& state) {
    for (const auto& [name, hook] : state.hooks.by_name) add_warnings(state, name, hook, warnings);
    for (const auto& [name, hook] : state.settings->hooks) {
      for (const std::string& pool : hook.pools) {
        if (state.pools.contains(pool)) continue;
        warnings.push_back(fmt::format("hook {} is for pool {}, which does not exist", name, pool));
      }
    }
  });
  return warnings;
}

}  // namespace poold::service
