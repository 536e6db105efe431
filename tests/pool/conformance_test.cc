// Replays the traces recorded from the JDK; conformance/README.md gives their format.

#include <gtest/gtest.h>

#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "eventually.h"
#include "pool/thread_pool.h"

namespace poold {
namespace {

using nlohmann::json;
using testing::eventually;

Policy policy_named(const std::string& name) {
  static const std::map<std::string, Policy> kPolicies{{"abort", Policy::kAbort},
                                                       {"caller_runs", Policy::kCallerRuns},
                                                       {"discard", Policy::kDiscard},
                                                       {"discard_oldest", Policy::kDiscardOldest}};
  return kPolicies.at(name);
}

class Replay {
 public:
  explicit Replay(const json& trace)
      : pool_({.core = trace["core"],
               .max = trace["max"],
               .queue = trace["queue"].is_null() ? PoolConfig::kUnbounded
                                                 : trace["queue"].get<std::size_t>(),
               .keep_alive = std::chrono::days(1),
               .policy = policy_named(trace["policy"])}) {}

  ~Replay() {
    const std::lock_guard lock(mutex_);
    abandoned_ = true;
    changed_.notify_all();
  }

  // Returns the step's result, or null if it has none.
  json perform(const json& step) {
    const std::string op = step["op"];
    PoolConfig config = pool_.config();
    if (op == "submit") return submit(step["task"]);
    if (op == "remove") return pool_.remove(step["task"]);
    if (op == "prestart") return pool_.prestart();
    if (op == "shutdown_now") return shutdown_now();
    if (op == "set_core" || op == "set_max") {
      (op == "set_core" ? config.core : config.max) = step["value"];
      return try_reconfigure(config);
    }
    if (op == "finish" || op == "throw") {
      end(step["task"], op == "throw");
    } else if (op == "shutdown") {
      pool_.shutdown();
    } else if (op == "expire") {
      expire(step["then"]["pool_size"]);
    } else {
      if (op == "set_policy") {
        config.policy = policy_named(step["value"]);
      } else {
        config.allow_core_timeout = step.at("value");
      }
      pool_.reconfigure(config);
    }
    return nullptr;
  }

  json observe() {
    static const char* const kStates[] = {"RUNNING", "SHUTDOWN", "STOP", "TIDYING", "TERMINATED"};
    const PoolStats stats = pool_.stats();
    const std::lock_guard lock(mutex_);
    return {{"state", kStates[static_cast<int>(pool_.state())]},
            {"pool_size", stats.pool_size},
            {"largest", stats.largest_pool_size},
            {"completed", stats.completed_task_count},
            {"task_count", stats.task_count},
            {"running", running_},
            {"queued", pool_.queued_tags()},
            {"interrupted", interrupted_}};
  }

 private:
  std::string submit(Job::Tag id) {
    const auto body = [this, id, caller = std::this_thread::get_id()](const std::stop_token& stop) {
      if (std::this_thread::get_id() != caller) run(id, stop);
    };
    try {
      const Outcome outcome = pool_.execute(Job(body, id));
      if (outcome == Outcome::kRanOnCaller) return "ran_on_caller";
      return outcome == Outcome::kAccepted ? "accepted" : "discarded";
    } catch (const RejectedError&) {
      return "rejected";
    }
  }

  void run(Job::Tag id, const std::stop_token& stop) {
    const std::stop_callback note_interrupt(stop, [&] {
      const std::lock_guard lock(mutex_);
      interrupted_.insert(id);
    });
    std::unique_lock lock(mutex_);
    running_.insert(id);
    changed_.wait(lock, [&] { return abandoned_ || endings_.contains(id); });
    running_.erase(id);
    interrupted_.erase(id);
    if (endings_[id]) throw std::runtime_error("as the trace demands");
  }

  void end(Job::Tag id, bool by_throwing) {
    const std::lock_guard lock(mutex_);
    endings_[id] = by_throwing;
    changed_.notify_all();
  }

  std::string try_reconfigure(const PoolConfig& config) {
    try {
      pool_.reconfigure(config);
      return "ok";
    } catch (const std::invalid_argument&) {
      return "invalid";
    }
  }

  void expire(std::size_t survivors) {
    const PoolConfig usual = pool_.config();
    PoolConfig brief = usual;
    brief.keep_alive = std::chrono::nanoseconds(1);
    pool_.reconfigure(brief);
    EXPECT_TRUE(eventually([&] { return pool_.stats().pool_size <= survivors; }));
    pool_.reconfigure(usual);
  }

  json shutdown_now() {
    json tags = json::array();
    for (const Job& job : pool_.shutdown_now()) tags.push_back(job.tag());
    return tags;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::set<Job::Tag> running_;
  std::set<Job::Tag> interrupted_;
  std::map<Job::Tag, bool> endings_;
  bool abandoned_ = false;
  ThreadPool pool_;
};

TEST(Conformance, ReproducesEveryJdkTrace) {
  std::ifstream file(POOLD_TESTS_DIR "/pool/conformance/jdk17-traces.jsonl");
  int traces = 0;
  for (std::string line; std::getline(file, line); ++traces) {
    const json trace = json::parse(line);
    Replay replay(trace);
    for (const json& step : trace["steps"]) {
      ASSERT_EQ(replay.perform(step), step.value("result", json()))
          << "seed " << trace["seed"] << ", " << step;
      ASSERT_TRUE(eventually([&] { return replay.observe() == step["then"]; }))
          << "seed " << trace["seed"] << ", " << step << ", but the pool is " << replay.observe();
    }
  }
  EXPECT_EQ(traces, 400);
}

}  // namespace
}  // namespace poold
