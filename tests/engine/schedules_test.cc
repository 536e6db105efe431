// Seeded histories of ticks and hooks, through refused commits, lost answers and crashes.

#include "engine/schedules.h"

#include <gtest/gtest.h>
#include <spdlog/spdlog.h>

#include "config/schedule_rules.h"
#include "engine/hooks.h"
#include "engine/world.h"

namespace poold::testing {
namespace {

class NightShift {
 public:
  explicit NightShift(unsigned seed) : random_(seed) { world_.settle(); }

  // Each round is one tick of every schedule.
  void run_round() {
    world_.pass(std::chrono::minutes(1) -
                Duration(world_.state->wall_now) % std::chrono::minutes(1));
    ++ticks_;
    for (int moves = 0; moves < 60; ++moves) make_a_move();
    let_all_finish();
  }

  void check() {
    std::map<std::string, int> rows;
    for (const auto& [id, row] : world_.store.rows) {
      ++rows[world_.find(id)->spec().pool()];
      EXPECT_TRUE(delivered_.contains(id)) << "task " << id << " never reached the hook";
    }
    EXPECT_EQ(rows["disk"], ticks_);
    EXPECT_EQ(rows["full"], ticks_);
    EXPECT_EQ(schedule("disk").run_count(), ticks_);
    EXPECT_EQ(schedule("disk").skipped_count() + schedule("disk").refused_count(), 0);
    EXPECT_LE(std::exchange(unstored_runs_this_round_, 0), 1);
    EXPECT_TRUE(world_.store.records(store::RecordKind::kHookDelivery).empty());
    EXPECT_TRUE(world_.state->history.pins.empty() && world_.state->schedules.busy.empty());
  }

  int unstored_runs() const { return unstored_runs_; }

 private:
  using Outcome = store::CommitResult::Outcome;

  // The pool "full" finds the CPU taken and discards its task, which so ends before it has a row.
  static config::Settings settings() {
    config::Settings settings;
    for (const std::string name : {"disk", "memory", "full"}) {
      v1::PoolConfig& pool = settings.pools[name].config;
      pool.set_core(1);
      pool.set_durable(name != "memory");
      v1::ScheduleSpec spec;
      spec.set_cron("* * * * *");
      spec.mutable_task()->set_pool(name);
      spec.mutable_task()->mutable_command()->add_argv("true");
      if (name == "full") {
        pool.set_queue(0);
        pool.set_policy(v1::POLICY_DISCARD);
      }
      if (name != "memory") (*spec.mutable_task()->mutable_resources())[kCpus] = 1;
      config::complete_schedule(name, spec);
      settings.schedules.emplace(
          name, config::ScheduleSettings{spec, cron::Timetable(spec.cron(), "UTC")});
    }
    settings.node.resources = {{kCpus, {kWhole}}};
    settings.hooks["page"] = {.run = {"page"}, .retries = 1000};
    return settings;
  }

  const v1::Schedule& schedule(const std::string& name) const {
    return world_.state->schedules.by_name.at(name).record.schedule();
  }

  bool one_in(unsigned count) { return random_() % count == 0; }

  void make_a_move() {
    switch (random_() % 8) {
      case 0: world_.begin_commit(); break;
      case 1:
        world_.end_commit(one_in(3)   ? Outcome::kRefused
                          : one_in(4) ? Outcome::kUnknown
                                      : Outcome::kCommitted);
        break;
      case 2: world_.node.obey_an_order(); break;
      case 3: end_an_attempt(); break;
      case 4: world_.deliver_reports(2); break;
      case 5: end_a_hook_run(/*succeeds=*/one_in(2)); break;
      case 6: world_.pass(std::chrono::milliseconds(260)); break;
      default:
        if (one_in(3)) crash();
    }
  }

  void end_an_attempt() {
    if (world_.node.running.empty()) return;
    world_.node.end(world_.node.running.begin()->first, v1::TASK_STATE_SUCCEEDED, world_.now, {});
  }

  void end_a_hook_run(bool succeeds) {
    for (const engine::HookRun& run : std::exchange(world_.state->hooks.to_run, {})) {
      const engine::Task* task = world_.state->find(run.task);
      const auto row = world_.store.task(run.task);
      if (task == nullptr || task->durable) {
        EXPECT_TRUE(row && is_final(row->state)) << "a hook was told of an end that is not stored";
      }
      if (succeeds) delivered_.insert(run.task);
      engine::on_hook_ended(*world_.state, run, succeeds ? "" : "a fault");
    }
    world_.step();
  }

  void crash() {
    if (world_.commit && one_in(2)) world_.store.commit(world_.commit->changes);
    one_in(3) ? world_.node.lose_power() : world_.node.lose_server();
    world_.start_server();
  }

  // Up to the last second before the next tick.
  void let_all_finish() {
    while (Duration(world_.state->wall_now) % std::chrono::minutes(1) < std::chrono::seconds(58)) {
      world_.pass(std::chrono::seconds(1));
      world_.settle();
      end_an_attempt();
      end_a_hook_run(/*succeeds=*/true);
    }
    world_.settle();
  }

  std::mt19937 random_;
  int ticks_ = 0;
  int unstored_runs_ = 0;
  int unstored_runs_this_round_ = 0;
  std::set<model::TaskId> delivered_;
  World world_{settings(), {}, [this](const model::Assignment& assignment) {
                 if (assignment.spec->pool() != "memory") return;
                 ++unstored_runs_;
                 ++unstored_runs_this_round_;
               }};
};

TEST(SchedulesAndHooks, EachTickMakesOneTaskAndEachEndIsDelivered) {
  constexpr unsigned kSeeds = 100;
  constexpr int kRounds = 5;
  spdlog::set_level(spdlog::level::err);
  int unstored_runs = 0;
  for (unsigned seed = 0; seed < kSeeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    NightShift shift(seed);
    for (int round = 0; round < kRounds; ++round) {
      shift.run_round();
      shift.check();
    }
    unstored_runs += shift.unstored_runs();
  }
  EXPECT_GT(unstored_runs, kSeeds * kRounds / 4) << "the histories are too idle to show anything";
}

}  // namespace
}  // namespace poold::testing
