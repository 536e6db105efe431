// Orders of events that a real daemon meets too rarely to test.

#include <gtest/gtest.h>

#include "engine/commits.h"
#include "engine/configure.h"
#include "engine/fleet.h"
#include "engine/pools.h"
#include "engine/sweeps.h"
#include "engine/world.h"

namespace poold::testing {
namespace {

using model::TaskId;

class Rules : public ::testing::Test {
 protected:
  static config::Settings one_worker() {
    config::Settings settings;
    settings.pools[config::kDefaultPool].config.set_core(1);
    settings.handlers["warm"].worker = {"worker"};
    return settings;
  }

  // Returns the last one's id, or zero if it is refused or has to wait.
  TaskId submit(const std::vector<TaskId>& after = {}, int count = 1,
                const char* handler = nullptr) {
    const auto submission = std::make_shared<engine::Submission>();
    submission->mailbox =
        std::make_shared<engine::Mailbox>(engine::Mailbox::Interest::kEverything, [] {});
    for (; count > 0; --count) {
      v1::TaskSpec spec;
      spec.set_pool(config::kDefaultPool);
      handler != nullptr ? spec.mutable_call()->set_handler(handler)
                         : spec.mutable_command()->add_argv("true");
      spec.mutable_after()->Add(after.begin(), after.end());
      submission->add(spec, {});
    }
    world_.submit(submission);
    return submission->is_decided ? submission->last_id : 0;
  }

  engine::SweepPtr cancel_up_to(TaskId last) {
    auto sweep = std::make_shared<engine::Sweep>();
    sweep->selects = [last](const engine::Task& task) { return task.id <= last; };
    engine::begin_sweep(*world_.state, sweep);
    world_.step();
    return sweep;
  }

  engine::Pool& pool() { return world_.state->pools.at(config::kDefaultPool); }
  void pause() { engine::set_paused(*world_.state, pool(), true); }

  FakeRemote& add_only_node() {
    v1::Node offer;
    offer.set_name("far");
    offer.set_slots(1);
    offer.add_pools(config::kDefaultPool);
    engine::set_drained(*world_.state, world_.state->local, true);
    world_.remotes.emplace_back(offer, 1, nullptr).join(*world_.state);
    return world_.remotes.back();
  }
  void outwait_the_lease() {
    world_.pass(world_.settings->node_timeout);
    world_.pass(world_.settings->kill_grace + std::chrono::seconds(1));
  }

  World world_{one_worker(), {.tasks_per_step = 8, .rows_per_commit = {3, 3, 3}}};
};

TEST_F(Rules, DependentsThatWaitForTheStoreDoNotSaturateThePool) {
  const TaskId head = submit();
  submit({head}, 30);
  world_.settle();
  world_.node.end({head, 1}, v1::TASK_STATE_SUCCEEDED, world_.now, {});
  world_.deliver_reports(1);
  ASSERT_GT(pool().scheduler.due(), 0);
  EXPECT_NE(submit(), 0);
}

TEST_F(Rules, ACommandIsCheckedAgainOnceItsStartIsStored) {
  const TaskId task = submit();
  auto stricter = std::make_shared<config::Settings>(one_worker());
  stricter->pools[config::kDefaultPool].handlers_only = true;
  engine::apply_settings(*world_.state, stricter);
  world_.settle();
  EXPECT_TRUE(world_.node.running.empty());
  EXPECT_EQ(world_.find(task)->progress().reason, "pool default runs handlers only");
}

TEST_F(Rules, ACancelledChainRemembersItsCauses) {
  pause();
  const TaskId second = submit({submit()});
  cancel_up_to(second);
  world_.settle();
  EXPECT_EQ(world_.find(second)->progress().cancelled_by, second - 1);
}

TEST_F(Rules, ABigCancelLeavesRoomForOtherSubmissions) {
  pause();
  submit({}, 30);
  world_.settle();
  const engine::SweepPtr sweep = cancel_up_to(30);
  EXPECT_EQ(submit({}, 3), 33);
  EXPECT_FALSE(sweep->is_done);
}

TEST_F(Rules, ACommitInDoubtHoldsUpNoReader) {
  submit();
  const auto waiter = std::make_shared<engine::CommitWaiter>();
  ASSERT_TRUE(engine::await_commit(*world_.state, waiter));
  world_.begin_commit();
  world_.end_commit(store::CommitResult::Outcome::kUnknown);
  EXPECT_TRUE(waiter->is_done);
  EXPECT_EQ(waiter->failure, "a fault");
}

TEST_F(Rules, AHookWaitsForTheLeaseOnTheIdOfATaskThatIsNotDurable) {
  using Outcome = store::CommitResult::Outcome;
  auto settings = std::make_shared<config::Settings>(one_worker());
  settings->pools[config::kDefaultPool].config.set_durable(false);
  settings->hooks["page"].run = {"page"};
  engine::apply_settings(*world_.state, settings);
  pause();
  world_.settle();
  for (const Outcome outcome : {Outcome::kRefused, Outcome::kCommitted}) {
    cancel_up_to(submit());
    world_.pass(std::chrono::seconds(1));
    EXPECT_TRUE(world_.state->hooks.to_run.empty());
    ASSERT_TRUE(world_.begin_commit());
    world_.end_commit(outcome);
    EXPECT_EQ(world_.state->hooks.to_run.size(), outcome == Outcome::kCommitted ? 1 : 0);
  }
}

TEST_F(Rules, DeclinedCallsKeepTheirOrder) {
  v1::PoolConfig changes;
  changes.set_core(3);
  changes.set_max(3);
  engine::update_pool(*world_.state, pool(), changes);
  world_.node.set_broken(config::kDefaultPool, "warm", true);
  submit({}, 3, "warm");
  world_.settle();
  ASSERT_EQ(pool().scheduler.queued(), 3);
  EXPECT_EQ(pool().scheduler.queue().first()->id, 1);
}

TEST_F(Rules, AStartOnANodeThatIsLostMeanwhileEndsAfterACrashToo) {
  add_only_node();
  const TaskId task = submit();
  outwait_the_lease();
  ASSERT_TRUE(world_.begin_commit());
  world_.store.commit(world_.commit->changes);
  world_.start_server();
  outwait_the_lease();
  EXPECT_EQ(world_.find(task)->progress().reason, "interrupted because node far was lost");
}

TEST_F(Rules, AStartThatIsBeingStoredAsItsNodeDropsThePoolGoesBackToTheQueue) {
  FakeRemote& node = add_only_node();
  const TaskId task = submit();
  ASSERT_EQ(world_.find(task)->state, v1::TASK_STATE_RUNNING);
  v1::Node offer = node.offer();
  offer.set_pools(0, "other");
  node.reload(offer);
  node.join(*world_.state);
  world_.settle();
  EXPECT_EQ(world_.find(task)->state, v1::TASK_STATE_QUEUED);
  EXPECT_TRUE(world_.find(task)->progress().attempts.empty());
}

TEST_F(Rules, ACallThatIsBeingStoredAsItsNodeRestartsRunsAsItsFirstAttempt) {
  FakeRemote& node = add_only_node();
  const TaskId task = submit({}, 1, "sleep");
  ASSERT_EQ(world_.find(task)->state, v1::TASK_STATE_RUNNING);
  node.restart_server();
  node.join(*world_.state);
  world_.settle();
  EXPECT_TRUE(node.running.contains({task, 1}));
}

TEST_F(Rules, ANodeIsLostOnlyOnceItsLeaseAndTheKillAreOver) {
  add_only_node();
  const TaskId task = submit();
  world_.settle();
  const model::Time end_of_kill =
      world_.state->nodes.at("far").lease_end + world_.settings->kill_grace;
  while (world_.find(task)->state == v1::TASK_STATE_RUNNING) {
    world_.pass(*world_.next_step - world_.now);
  }
  EXPECT_EQ(world_.now, end_of_kill + std::chrono::seconds(1));
}

TEST_F(Rules, ANodeThatComesBackGetsNothingBeforeItIsToldToKillWhatWasGivenUp) {
  v1::PoolConfig changes;
  changes.set_durable(false);
  engine::update_pool(*world_.state, pool(), changes);
  FakeRemote& node = add_only_node();
  submit();
  const TaskId second = submit();
  world_.settle();
  outwait_the_lease();
  node.join(*world_.state);
  world_.step();
  EXPECT_EQ(world_.find(second)->state, v1::TASK_STATE_QUEUED);
  world_.settle();
  EXPECT_EQ(node.running.size(), 1);
  EXPECT_TRUE(node.running.contains({second, 1}));
}

}  // namespace
}  // namespace poold::testing
