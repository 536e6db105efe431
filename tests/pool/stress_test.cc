#include <gtest/gtest.h>

#include <latch>
#include <random>

#include "eventually.h"
#include "pool/thread_pool.h"

namespace poold {
namespace {

using std::chrono::microseconds;
using testing::eventually;

PoolConfig random_config(std::mt19937& random) {
  static constexpr std::size_t kQueues[] = {0, 1, 3, 64, 1000, PoolConfig::kUnbounded};
  PoolConfig config;
  config.core = random() % 4;
  config.max = std::max<std::size_t>(1, config.core + random() % 3);
  config.queue = kQueues[random() % std::size(kQueues)];
  config.keep_alive = microseconds(1 + random() % 200);
  config.policy = static_cast<Policy>(random() % (config.queue == 0 ? 3 : 4));
  config.allow_core_timeout = random() % 2 == 0;
  config.growth = random() % 4 == 0 ? Growth::kThreadsFirst : Growth::kQueueFirst;
  return config;
}

// Counts one fate for its job: a run, or being destroyed unrun.
class Witness {
 public:
  Witness(std::atomic<int>& fates, std::atomic<std::size_t>& runs) : fates_(&fates), runs_(&runs) {}
  Witness(Witness&& other) noexcept
      : fates_(std::exchange(other.fates_, nullptr)), runs_(other.runs_) {}
  ~Witness() {
    if (fates_ != nullptr) ++*fates_;
  }
  void operator()() {
    ++*std::exchange(fates_, nullptr);
    ++*runs_;
  }

 private:
  std::atomic<int>* fates_;
  std::atomic<std::size_t>* runs_;
};

class Stress : public ::testing::TestWithParam<unsigned> {};

TEST_P(Stress, EveryJobMeetsOneFateAndThePoolTerminates) {
  constexpr std::size_t kProducers = 3;
  constexpr std::size_t kJobs = 6000;
  std::mt19937 random(GetParam());
  std::vector<std::atomic<int>> fates(kJobs);
  std::atomic<std::size_t> next{0};
  std::atomic<std::size_t> runs{0};
  std::atomic<std::size_t> unrun{0};  // Refused, evicted, removed or handed back.
  std::atomic<int> terminations{0};
  const bool with_priorities = GetParam() % 3 == 0;

  PoolOptions options;
  options.terminated = [&] { ++terminations; };
  options.rejection_handler = [&](Job job, Admission, ThreadPool& self) {
    const bool evicted = job.tag() % 2 == 0 && self.displace(job);
    if (job || evicted) ++unrun;
  };
  ThreadPool pool(random_config(random), options);
  {
    std::vector<std::jthread> producers;
    for (std::size_t i = 0; i < kProducers; ++i) {
      producers.emplace_back([&] {
        for (std::size_t id = next++; id < kJobs; id = next++) {
          const int priority = with_priorities && id % 50 == 0 ? static_cast<int>(id % 3) - 1 : 0;
          pool.execute(Job(Witness(fates[id], runs), id), {.priority = priority});
          if (id % 64 == 0) std::this_thread::yield();
        }
      });
    }
    const std::size_t shut_down_at = kJobs / 2 + random() % (kJobs / 2);
    while (next < shut_down_at) {
      switch (random() % 8) {
        case 0: pool.reconfigure(random_config(random)); break;
        case 1: pool.pause(); break;
        case 2: pool.prestart(); break;
        case 3: unrun += pool.remove(next - random() % 8) ? 1 : 0; break;
        default: pool.resume();
      }
      std::this_thread::yield();
    }
    if (random() % 3 != 0) pool.shutdown();
    if (pool.state() == RunState::kRunning || random() % 2 == 0) {
      unrun += pool.shutdown_now().size();
    }
  }
  ASSERT_TRUE(pool.await_termination(std::chrono::seconds(30)));
  EXPECT_EQ(terminations, 1);
  EXPECT_EQ(runs + unrun, kJobs);
  EXPECT_EQ(pool.stats().completed_task_count, runs);
  for (const auto& fate : fates) ASSERT_EQ(fate, 1);
}

// Nothing else would wake a worker here, so a lost wake-up leaves its job unrun.
TEST_P(Stress, ALoneJobAlwaysRuns) {
  std::mt19937 random(GetParam());
  PoolConfig config = random_config(random);
  config.queue = 1000;
  std::atomic<int> runs{0};
  ThreadPool pool(config, {.spin = microseconds(random() % 3)});
  for (int round = 1; round <= 300; ++round) {
    pool.execute([&] { ++runs; });
    ASSERT_TRUE(eventually([&] { return runs == round; }));
    detail::relax(static_cast<int>(random() % 400));
  }
}

// Each job waits for all the others, so every worker must be woken.
TEST_P(Stress, ABurstWakesEnoughWorkers) {
  const std::size_t workers = GetParam() % 8 == 0 ? 40 : 4;
  ThreadPool pool({.core = workers, .max = workers, .queue = 64},
                  {.spin = microseconds(GetParam() % 3)});
  pool.prestart();
  for (std::size_t round = 1; round <= 20; ++round) {
    std::latch together(static_cast<std::ptrdiff_t>(workers));
    for (std::size_t i = 0; i < workers; ++i) pool.execute([&] { together.arrive_and_wait(); });
    ASSERT_TRUE(eventually([&] { return pool.stats().completed_task_count == round * workers; }));
  }
}

// A worker on its way out when the keep-alive grows must turn back.
TEST_P(Stress, NoWorkerExpiresByAKeepAliveThatWasReplaced) {
  std::mt19937 random(GetParam());
  const PoolConfig staffed{.core = 6, .max = 6};
  ThreadPool pool(staffed, {.spin = microseconds(0)});
  for (int round = 0; round < 20; ++round) {
    pool.reconfigure(staffed);
    pool.prestart();
    pool.reconfigure({.core = 0, .max = 6, .keep_alive = microseconds(1)});
    detail::relax(static_cast<int>(random() % 400));
    pool.reconfigure({.core = 0, .max = 6, .keep_alive = std::chrono::days(1)});
    const std::size_t survivors = pool.stats().pool_size;
    for (int look = 0; look < 20; ++look) {
      std::this_thread::yield();
      ASSERT_EQ(pool.stats().pool_size, survivors);
    }
  }
}

TEST_P(Stress, OrderSurvivesTheQueueChangingForm) {
  constexpr int kJobs = 5000;
  std::mt19937 random(GetParam());
  int expected = 0;
  {
    ThreadPool pool({.core = 1, .max = 1});
    for (int id = 0; id < kJobs; ++id) {
      pool.execute([&expected, id] { EXPECT_EQ(expected++, id); });
      if (random() % 700 == 0) pool.queued_tags();
    }
  }
  EXPECT_EQ(expected, kJobs);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Stress, ::testing::Range(0U, 40U));

}  // namespace
}  // namespace poold
