#include "exec/worker_handler.h"

#include "exec/builtins.h"
#include "exec/process_terms.h"

namespace poold::exec {
namespace {

Duration back_off(int failed_starts) {
  constexpr int kMostDoublings = 6;
  if (failed_starts == 0) return {};
  return std::chrono::milliseconds(100) * (1 << std::min(failed_starts - 1, kMostDoublings));
}

}  // namespace

Report WorkerHandler::run(const Assignment& assignment) {
  std::unique_ptr<WarmWorker> worker;
  with_crew(assignment.pool.name, [&](Crew& crew) {
    ++crew.busy;
    for (; !worker && !crew.idle.empty(); crew.idle.pop_back()) {
      if (crew.idle.back()->suits(assignment.pool)) worker = std::move(crew.idle.back());
    }
  });
  const Cleanup give_back([&] {
    with_crew(assignment.pool.name, [&](Crew& crew) {
      --crew.busy;
      if (worker) crew.idle.push_back(std::move(worker));
    });
  });

  output::Writer log(
      output::folder_of(assignment.settings.state_dir, assignment.task, assignment.attempt),
      assignment.output_limit());
  Report report = serve(assignment, worker, log);
  log.finish();
  note_output(assignment, log.size(), log.small_log(), report.attempt);
  return report;
}

Report WorkerHandler::serve(const Assignment& assignment, std::unique_ptr<WarmWorker>& worker,
                            output::Writer& log) {
  try {
    // A worker that is still starting is kept, so that a slow start is paid only once.
    if (!make_ready(assignment, worker, log))
      return Report::failure("the worker was not ready yet");
  } catch (const std::runtime_error& error) {
    worker.reset();
    with_crew(assignment.pool.name, [](Crew& crew) { ++crew.failed_starts; });
    return Report::failure(std::string("the worker could not start: ") + error.what());
  }

  try {
    std::optional<WorkerFrame> answer = worker->call(assignment, log);
    if (!answer) worker->stop(log);
    if (!answer || worker->calls() == settings_.max_tasks) worker.reset();
    if (!answer) return Report::failure("the worker was stopped");
    if (answer->kind == WorkerFrame::kResult) return Report::success(std::move(answer->body));
    return Report::failure(answer->body.empty() ? "the handler failed" : answer->body);
  } catch (const std::runtime_error& error) {
    worker.reset();
    return Report::failure(std::string("the worker failed: ") + error.what());
  }
}

bool WorkerHandler::make_ready(const Assignment& assignment, std::unique_ptr<WarmWorker>& worker,
                               output::Writer& log) {
  const std::string& pool = assignment.pool.name;
  if (!worker) {
    const Duration pause = with_crew(pool, [](Crew& crew) { return back_off(crew.failed_starts); });
    if (!sleep_unless_stopped(pause, assignment.interruption.token())) return false;
    worker = std::make_unique<WarmWorker>(keeper_, settings_, assignment.pool, assignment.settings);
  }
  if (!worker->await_ready(assignment, log)) return false;
  if (worker->calls() == 0) with_crew(pool, [](Crew& crew) { crew.failed_starts = 0; });
  return true;
}

void WorkerHandler::warm_up(const PoolProfile& pool, const config::Settings& settings,
                            std::size_t count) {
  with_crew(pool.name, [&](Crew& crew) {
    std::erase_if(crew.idle, [&](const auto& worker) { return !worker->suits(pool); });
    while (crew.idle.size() + crew.busy < count) {
      crew.idle.insert(crew.idle.begin(),
                       std::make_unique<WarmWorker>(keeper_, settings_, pool, settings));
    }
  });
}

void WorkerHandler::cool_down(const std::string& pool, std::size_t count) {
  with_crew(pool, [count](Crew& crew) {
    while (!crew.idle.empty() && crew.idle.size() + crew.busy > count) {
      crew.idle.erase(crew.idle.begin());
    }
  });
}

}  // namespace poold::exec
