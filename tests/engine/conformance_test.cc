// Replays the JDK's traces against the engine; pool/conformance/README.md gives their format.

#include <gtest/gtest.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "engine/pools.h"
#include "engine/shutdown.h"
#include "engine/sweeps.h"
#include "engine/world.h"
#include "model/refusal.h"

namespace poold::testing {
namespace {

using model::TaskId;
using nlohmann::json;

constexpr Duration kKeepAlive = std::chrono::days(1);

config::Settings settings_of(const json& trace, bool durable) {
  config::Settings settings;
  v1::PoolConfig& pool = settings.pools[config::kDefaultPool].config;
  pool.set_core(trace["core"]);
  pool.set_max(trace["max"]);
  trace["queue"].is_null() ? pool.set_unbounded_queue(true) : pool.set_queue(trace["queue"]);
  pool.set_policy(parse_word<v1::Policy>(trace["policy"].get<std::string>()));
  set_time(pool.mutable_keep_alive(), kKeepAlive);
  pool.set_durable(durable);
  return settings;
}

// Attempts take no time by the fake clock, so a pool that is not durable reserves all that it can.
class EngineReplay {
 public:
  EngineReplay(const json& trace, bool durable) : world_(settings_of(trace, durable), {}) {}

  // Returns the step's result, or null if it has none.
  json perform(const json& step) {
    json result = apply(step);
    world_.step();
    world_.settle();
    return result;
  }

  json observe() {
    const v1::PoolStats stats = engine::counts_of(pool());
    std::set<int> running;
    std::set<int> interrupted;
    for (const auto& [id, attempt] : world_.node.running) {
      running.insert(numbers_[id.task]);
      if (attempt.stop_cause != model::StopCause::kNone) interrupted.insert(numbers_[id.task]);
    }
    std::vector<int> queued;
    const engine::Scheduler& scheduler = pool().scheduler;
    for (const engine::Task* task : scheduler.reserved()) queued.push_back(numbers_[task->id]);
    for (const engine::Lane* lane : scheduler.queue().lanes()) {
      for (const auto& [rank, task] : lane->returned) queued.push_back(numbers_[task->id]);
      for (auto* task = lane->queue.front(); task != nullptr; task = lane->queue.after(*task)) {
        queued.push_back(numbers_[task->id]);
      }
    }
    return {{"state", v1::PoolState_Name(pool().state).substr(std::strlen("POOL_STATE_"))},
            {"pool_size", stats.pool_size()},
            {"largest", stats.largest_pool_size()},
            {"completed", stats.completed_task_count()},
            {"task_count", stats.task_count()},
            {"running", running},
            {"queued", queued},
            {"interrupted", interrupted}};
  }

 private:
  engine::State& state() { return *world_.state; }
  engine::Pool& pool() { return state().pools.at(config::kDefaultPool); }

  json apply(const json& step) {
    const std::string op = step["op"];
    const std::array pools{&pool()};
    if (op == "submit") return submit(step["task"], step["result"]);
    if (op == "remove") return remove(step["task"]);
    if (op == "prestart") {
      return pool().state == v1::POOL_STATE_RUNNING ? engine::prestart_pool(state(), pool()) : 0;
    }
    if (op == "shutdown_now") return shutdown_now();
    if (op == "finish" || op == "throw") {
      end(ids_.at(step["task"]), op == "throw" ? v1::TASK_STATE_FAILED : v1::TASK_STATE_SUCCEEDED);
    } else if (op == "shutdown") {
      engine::shut_down(state(), pools);
    } else if (op == "expire") {
      world_.pass(kKeepAlive);
    } else {
      return configure(op, step["value"]);
    }
    return nullptr;
  }

  // A pool that is shut down refuses under every policy, where the JDK's may drop silently.
  std::string submit(int number, const std::string& as_in_jdk) {
    v1::TaskSpec spec;
    spec.set_pool(config::kDefaultPool);
    spec.mutable_command()->add_argv("true");
    const auto submission = std::make_shared<engine::Submission>();
    submission->mailbox =
        std::make_shared<engine::Mailbox>(engine::Mailbox::Interest::kEverything, [] {});
    submission->add(spec, {});
    const bool is_shut_down = pool().state != v1::POOL_STATE_RUNNING;
    world_.submit(submission);
    world_.settle();
    const TaskId id = submission->last_id;
    if (id == 0) return is_shut_down && as_in_jdk == "discarded" ? "discarded" : "rejected";
    numbers_[ids_[number] = id] = number;
    const engine::TaskPtr task = world_.find(id);
    if (task->state == v1::TASK_STATE_DISCARDED) return "discarded";
    if (!task->on_caller) return "accepted";
    end(id, v1::TASK_STATE_SUCCEEDED);
    return "ran_on_caller";
  }

  bool remove(int number) {
    const auto sweep = std::make_shared<engine::Sweep>();
    sweep->selects = [id = ids_[number]](const engine::Task& task) {
      return task.id == id && task.state == v1::TASK_STATE_QUEUED;
    };
    engine::begin_sweep(state(), sweep);
    world_.step();
    world_.settle();
    return !sweep->others.empty();
  }

  json shutdown_now() {
    const auto sweep = std::make_shared<engine::Sweep>();
    engine::shut_down_now(state(), std::array{&pool()}, sweep);
    world_.step();
    world_.settle();
    json numbers = json::array();
    for (const TaskId id : sweep->from_queues) numbers.push_back(numbers_[id]);
    return numbers;
  }

  json configure(const std::string& op, const json& value) {
    v1::PoolConfig changes;
    if (op == "set_core") changes.set_core(value);
    if (op == "set_max") changes.set_max(value);
    if (op == "set_policy") changes.set_policy(parse_word<v1::Policy>(value.get<std::string>()));
    if (op == "allow_core_timeout") changes.set_allow_core_timeout(value);
    try {
      engine::update_pool(state(), pool(), changes);
    } catch (const model::Refusal&) {
      return "invalid";
    }
    return changes.has_core() || changes.has_max() ? json("ok") : json();
  }

  void end(TaskId id, v1::TaskState how) { world_.node.end({id, 1}, how, world_.now, {}); }

  World world_;
  std::map<int, TaskId> ids_;  // By the trace's numbers, which count rejected tasks too.
  std::map<TaskId, int> numbers_;
};

class EngineConformance : public ::testing::TestWithParam<bool> {};

TEST_P(EngineConformance, ReproducesEveryJdkTrace) {
  std::ifstream file(POOLD_TESTS_DIR "/pool/conformance/jdk17-traces.jsonl");
  int traces = 0;
  for (std::string line; std::getline(file, line); ++traces) {
    const json trace = json::parse(line);
    EngineReplay replay(trace, /*durable=*/GetParam());
    for (const json& step : trace["steps"]) {
      ASSERT_EQ(replay.perform(step), step.value("result", json()))
          << "seed " << trace["seed"] << ", " << step;
      ASSERT_EQ(replay.observe(), step["then"]) << "seed " << trace["seed"] << ", " << step;
    }
  }
  EXPECT_EQ(traces, 400);
}

INSTANTIATE_TEST_SUITE_P(DurableOrNot, EngineConformance, ::testing::Bool());

}  // namespace
}  // namespace poold::testing
