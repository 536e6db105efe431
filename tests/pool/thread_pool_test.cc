// What the JDK's traces do not reach: futures, hooks, and where the pool differs on purpose.

#include "pool/thread_pool.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>

#include "eventually.h"

namespace poold {
namespace {

using ::testing::ElementsAre;
using testing::eventually;
using ::testing::MatchesRegex;

// Holds jobs until it is opened or destroyed. Declare it after the pool.
class Gate {
 public:
  Job job(Job::Tag tag = 0) const {
    return {[opened = opened_] { opened.wait(); }, tag};
  }
  void open() { promise_.set_value(); }

 private:
  std::promise<void> promise_;
  std::shared_future<void> opened_ = promise_.get_future().share();
};

Job nothing(Job::Tag tag = 0) {
  return {[] {}, tag};
}

TEST(ThreadPool, FuturesCarryValuesAndExceptions) {
  ThreadPool pool({});
  EXPECT_EQ(pool.submit([owned = std::make_unique<int>(7)] { return *owned; }).get(), 7);
  auto failing = pool.submit([] { throw std::domain_error("no"); });
  pool.shutdown();
  pool.await_termination();
  EXPECT_THROW(failing.get(), std::domain_error);
}

TEST(ThreadPool, RunsLargeCallables) {
  std::array<int, 100> large{};
  large.back() = 5;
  std::atomic<int> seen{0};
  ThreadPool({}).execute([large, &seen] { seen = large.back(); });
  EXPECT_EQ(seen, 5);
}

TEST(ThreadPool, ADroppedJobsFutureFails) {
  ThreadPool pool({.queue = 1, .policy = Policy::kDiscardOldest});
  pool.pause();
  auto evicted = pool.submit([] {});
  auto handed_back = pool.submit([] {});
  EXPECT_THROW(evicted.get(), std::future_error);
  pool.shutdown_now();
  EXPECT_THROW(handed_back.get(), std::future_error);
}

TEST(ThreadPool, NamesItsThreads) {
  ThreadPool pool({});
  EXPECT_THAT(pool.submit([] { return ThreadPool::this_worker_name(); }).get(),
              MatchesRegex("pool-[0-9]+-thread-1"));
}

TEST(ThreadPool, CallsHooksInOrder) {
  std::vector<std::string> events;
  {
    ThreadPool pool(
        {}, {.before_job = [&](Job::Tag tag) { events.push_back("before " + std::to_string(tag)); },
             .after_job = [&](Job::Tag,
                              const auto& error) { events.push_back(error ? "threw" : "ok"); },
             .terminated = [&] { events.emplace_back("terminated"); }});
    pool.execute(Job([] { throw std::domain_error("no"); }, 1));
    pool.execute(nothing(2));
  }
  EXPECT_THAT(events, ElementsAre("before 1", "threw", "before 2", "ok", "terminated"));
}

TEST(ThreadPool, AFailedThreadStartIsRolledBackAndReported) {
  bool failing = true;
  int reports = 0;
  PoolOptions options;
  options.thread_factory = [&](const std::string&, std::function<void()> body) {
    if (failing) throw std::runtime_error("no threads");
    return std::thread(std::move(body));
  };
  options.thread_start_failed = [&](const std::exception_ptr&) { ++reports; };
  ThreadPool pool({.policy = Policy::kDiscard}, options);
  EXPECT_THROW(pool.execute(nothing()), RejectedError);
  EXPECT_EQ(reports, 1);
  EXPECT_EQ(pool.stats().largest_pool_size, 0);
  failing = false;
  EXPECT_EQ(pool.submit([] { return 1; }).get(), 1);
}

TEST(ThreadPool, AnInvalidChangeAltersNothing) {
  const PoolConfig config{.core = 1, .max = 2, .queue = 3};
  ThreadPool pool(config);
  EXPECT_THROW(
      pool.reconfigure({.core = 4, .max = 8, .queue = 0, .policy = Policy::kDiscardOldest}),
      std::invalid_argument);
  EXPECT_EQ(pool.config(), config);
}

TEST(ThreadPool, AShrunkQueueKeepsItsJobsAndCountsAsFull) {
  ThreadPool pool({.queue = 3});
  pool.pause();
  for (Job::Tag tag = 1; tag <= 3; ++tag) pool.execute(nothing(tag));
  pool.reconfigure({.queue = 1});
  EXPECT_THROW(pool.execute(nothing()), RejectedError);
  pool.reconfigure({.queue = 1, .policy = Policy::kDiscardOldest});
  pool.execute(nothing(4));
  EXPECT_THAT(pool.queued_tags(), ElementsAre(2, 3, 4));
}

TEST(ThreadPool, ThreadsFirstUsesIdleWorkersThenGrowsThenQueues) {
  ThreadPool pool({.core = 1, .max = 3, .queue = 5, .growth = Growth::kThreadsFirst});
  const Gate gate;
  pool.prestart();
  pool.execute(gate.job());
  EXPECT_EQ(pool.stats().pool_size, 1);
  for (Job::Tag tag = 2; tag <= 4; ++tag) pool.execute(gate.job(tag));
  EXPECT_EQ(pool.stats().pool_size, 3);
  EXPECT_TRUE(eventually([&] { return pool.queued_tags() == std::vector<Job::Tag>{4}; }));
}

TEST(ThreadPool, APausedPoolStartsNothingUntilShutdownResumesIt) {
  ThreadPool pool({.core = 1, .max = 4, .queue = 1, .policy = Policy::kCallerRuns});
  pool.pause();
  auto queued = pool.submit([] { return 1; });
  EXPECT_THROW(pool.execute(nothing()), RejectedError);
  EXPECT_EQ(pool.stats().pool_size, 0);
  pool.shutdown();
  EXPECT_EQ(queued.get(), 1);
}

TEST(ThreadPool, PrioritiesOrderTheQueueAndTheLowestIsEvicted) {
  ThreadPool pool({.queue = 4, .policy = Policy::kDiscardOldest});
  pool.pause();
  pool.execute(nothing(1), {.priority = -1, .evictable = false});
  pool.execute(nothing(2));
  pool.execute(nothing(3), {.priority = 5});
  pool.execute(nothing(4));
  EXPECT_THAT(pool.queued_tags(), ElementsAre(3, 2, 4, 1));
  EXPECT_EQ(pool.execute(nothing(5), {.priority = 5}), Outcome::kAccepted);
  EXPECT_EQ(pool.execute(nothing(6), {.priority = -1}), Outcome::kDiscarded);
  EXPECT_THAT(pool.queued_tags(), ElementsAre(3, 5, 4, 1));
}

TEST(ThreadPool, EarlierWorkBypassesTheLimits) {
  ThreadPool pool({.queue = 0});
  Gate gate;
  for (int i = 0; i < 2; ++i) {
    Job running = gate.job();
    Job queued = nothing();
    EXPECT_EQ(pool.adopt(running), Admission::kAccepted);
    EXPECT_EQ(pool.requeue(queued), Admission::kAccepted);
  }
  EXPECT_EQ(pool.stats().pool_size, 2);
  EXPECT_EQ(pool.stats().queued_count, 2);
  gate.open();
  EXPECT_TRUE(eventually([&] { return pool.stats().completed_task_count == 4; }));
  EXPECT_TRUE(eventually([&] { return pool.stats().pool_size == 1; }));
}

TEST(ThreadPool, ExtraWorkersExpireUnderLightLoad) {
  ThreadPool pool({.core = 4, .max = 4, .keep_alive = std::chrono::milliseconds(20)});
  pool.prestart();
  pool.reconfigure({.core = 1, .max = 4, .keep_alive = std::chrono::milliseconds(20)});
  EXPECT_TRUE(eventually([&] {
    pool.submit([] {}).get();
    return pool.stats().pool_size <= 2;
  }));
}

}  // namespace
}  // namespace poold
