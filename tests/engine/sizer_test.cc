// The controller of sizing = "auto", against a modelled machine with noise.
#include "engine/sizer.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace poold::engine {
namespace {

using Reason = Sizer::Reason;

// A task computes, then sleeps, then holds a lock that a few can hold at once. Times are seconds.
struct ModelLoad {
  double cpu = 0;
  double sleep = 0;
  double locked = 0;
  int lock_holders = 1;
  double memory = 0;  // A share of the machine's, taken in the task's first half second.
  double spread = 0.3;
};

// Shares its CPUs evenly among the tasks that compute. The queue never ends, unless told to.
class ModelMachine {
 public:
  ModelMachine(std::uint32_t cpus, std::uint64_t seed)
      : core(cpus), max(32 * cpus), cpus_(cpus), random_(seed) {}

  // Returns how many tasks ended each second.
  double run(double seconds) {
    double ended = 0;
    for (double time = 0; time < seconds; time += kReadingSeconds) ended += run_to_reading();
    return ended / seconds;
  }

  std::uint32_t size() const {
    return fixed_size > 0 ? fixed_size : std::max(sizer.target(), core);
  }

  ModelLoad load;
  std::uint32_t core;
  std::uint32_t max;
  std::uint32_t fixed_size = 0;
  std::uint32_t most_runnable = UINT32_MAX;  // As under a key's limit.
  double others_cpu = 0.01;                  // These two are shares of the machine.
  double others_memory = 0.1;
  double io_pressure = 0;
  bool has_pressure = true;

  Sizer sizer;
  std::uint32_t largest = 0;
  double least_memory = 1;

 private:
  static constexpr double kReadingSeconds = 0.25;
  static constexpr int kSteps = 25;
  static constexpr double kStep = kReadingSeconds / kSteps;

  struct Job {
    double cpu, sleep, locked, memory;
    double age = 0;
  };

  double around(double mean, double spread) {
    return mean * std::uniform_real_distribution(1 - spread, 1 + spread)(random_);
  }

  double run_to_reading() {
    MachineReading machine{
        .seconds = kReadingSeconds, .cpus = cpus_, .io_pressure = io_pressure, .memory = 1};
    PoolReading pool{core, max};
    for (int i = 0; i < kSteps; ++i) {
      pool.completed += step(machine);
      while (jobs_.size() < std::min(size(), most_runnable)) {
        const double cpu = around(load.cpu, load.spread);
        const double advance = std::min({cpu, kStep, spare_cpu_});
        spare_cpu_ -= advance;
        jobs_.push_back({cpu - advance, around(load.sleep, load.spread),
                         around(load.locked, load.spread), load.memory});
      }
    }
    machine.available_memory = 1 - others_memory;
    for (const Job& job : jobs_)
      machine.available_memory -= job.memory * std::min(2 * job.age, 1.0);
    least_memory = std::min(least_memory, machine.available_memory);
    machine.cpu_use = std::min(1.0, around(machine.cpu_use, 0.01));
    pool.active = jobs_.size();
    pool.backlog = most_runnable > pool.active ? most_runnable - pool.active : 0;
    sizer.update(machine, pool);
    largest = std::max(largest, size());
    return static_cast<double>(pool.completed);
  }

  std::size_t step(MachineReading& reading) {
    const auto computing = static_cast<double>(
        std::ranges::count_if(jobs_, [](const Job& job) { return job.cpu > 0; }));
    const double demand = computing + around(others_cpu, 1) * cpus_;
    reading.cpu_use += std::min(1.0, demand / cpus_) / kSteps;
    if (has_pressure) reading.cpu_pressure += std::clamp(demand / cpus_ - 1, 0.0, 1.0) / kSteps;
    int free_locks = load.lock_holders;
    for (Job& job : jobs_) {
      job.age += kStep;
      if (job.cpu > 0) {
        job.cpu -= kStep * std::min(1.0, cpus_ / demand);
        spare_cpu_ -= std::min(job.cpu, 0.0);
      } else if (job.sleep > 0) {
        job.sleep -= kStep;
      } else if (free_locks-- > 0) {
        job.locked -= kStep;
      }
    }
    return std::erase_if(jobs_, [](const Job& job) {
      return std::max({job.cpu, job.sleep, job.locked}) <= 0;
    });
  }

  double cpus_;
  double spare_cpu_ = 0;  // What jobs left of their last step goes to later ones, so none is lost.
  std::mt19937_64 random_;
  std::vector<Job> jobs_;
};

constexpr ModelLoad kComputes{.cpu = 0.2};
constexpr ModelLoad kSleeps{.cpu = 0.002, .sleep = 0.5};
constexpr ModelLoad kMixed{.cpu = 0.05, .sleep = 0.25};
constexpr ModelLoad kSerial{.locked = 0.05};

class SizerTest : public ::testing::TestWithParam<std::uint32_t> {
 protected:
  static std::uint32_t cpus() { return GetParam(); }

  // Half of the machines have no pressure stall information.
  static void on_each_machine(const ModelLoad& load, const auto& check) {
    for (std::uint64_t seed = 0; seed < (cpus() == 2 ? 40 : 4); ++seed) {
      SCOPED_TRACE(::testing::Message() << "seed " << seed);
      ModelMachine machine(cpus(), seed);
      machine.load = load;
      machine.has_pressure = seed % 2 == 0;
      check(machine);
    }
  }

  static double best_fixed_rate(const ModelLoad& load) {
    double best = 0;
    for (std::uint32_t size = cpus(); size <= 32 * cpus(); size *= 2) {
      ModelMachine machine(cpus(), size);
      machine.load = load;
      machine.fixed_size = size;
      machine.run(15);
      best = std::max(best, machine.run(30));
    }
    return best;
  }
};

TEST_P(SizerTest, ReachesNineTenthsOfTheBestFixedSizeWithinFifteenSeconds) {
  for (const ModelLoad& load :
       {kComputes, kSleeps, kMixed, ModelLoad{.sleep = 1, .spread = 0},
        ModelLoad{.sleep = 0.3, .spread = 0}, ModelLoad{.sleep = 3, .spread = 0},
        ModelLoad{.sleep = 1, .spread = 1}, ModelLoad{.cpu = 0.1, .sleep = 0.1},
        ModelLoad{.cpu = 0.2, .sleep = 1}, ModelLoad{.locked = 0.05, .lock_holders = 10}}) {
    SCOPED_TRACE(::testing::Message() << load.cpu << " s of CPU, " << load.sleep << " s of sleep");
    const double best = best_fixed_rate(load);
    on_each_machine(load, [&](ModelMachine& machine) {
      machine.run(15);
      EXPECT_GE(machine.run(30), 0.9 * best);
    });
  }
}

TEST_P(SizerTest, FollowsALoadThatChanges) {
  const double computing = best_fixed_rate(kComputes);
  const double sleeping = best_fixed_rate(kSleeps);
  const double mixed = best_fixed_rate(kMixed);
  on_each_machine({}, [&](ModelMachine& machine) {
    const auto rate_after_change_to = [&](const ModelLoad& load) {
      machine.load = load;
      machine.run(15);
      return machine.run(15);
    };
    EXPECT_GE(rate_after_change_to(kSleeps), 0.9 * sleeping);
    EXPECT_GE(rate_after_change_to(kComputes), 0.9 * computing);
    EXPECT_LE(machine.size(), 2 * cpus());
    EXPECT_GE(rate_after_change_to(kMixed), 0.9 * mixed);
    EXPECT_GE(rate_after_change_to(kSleeps), 0.9 * sleeping);
  });
}

TEST_P(SizerTest, KeepsCpuBoundWorkWithinTwiceTheCores) {
  for (const double seconds : {0.02, 1.0, 1000.0}) {
    on_each_machine({.cpu = seconds}, [&](ModelMachine& machine) {
      machine.core = 1;
      machine.run(30);
      EXPECT_GE(machine.size(), 0.95 * cpus());
      EXPECT_LE(machine.largest, 2 * cpus());
      EXPECT_EQ(machine.sizer.reason(), Reason::kCpu);
    });
  }
}

TEST_P(SizerTest, GrowsForLongTasksUnlessTheDisksAreBusy) {
  on_each_machine({.sleep = 1000}, [&](ModelMachine& machine) {
    machine.io_pressure = 0.9;
    machine.run(10);
    EXPECT_EQ(machine.largest, cpus());
    EXPECT_EQ(machine.sizer.reason(), Reason::kDisk);
    machine.io_pressure = 0;
    machine.run(10);
    EXPECT_EQ(machine.size(), machine.max);
    EXPECT_EQ(machine.sizer.reason(), Reason::kAtMax);
  });
}

TEST_P(SizerTest, ASerialisedBottleneckDoesNotTakeItToMax) {
  for (const ModelLoad& load :
       {kSerial, ModelLoad{.locked = 0.2, .spread = 1}, ModelLoad{.locked = 1, .spread = 0}}) {
    SCOPED_TRACE(::testing::Message() << "locked for " << load.locked << " s");
    on_each_machine(load, [&](ModelMachine& machine) {
      machine.run(600);
      EXPECT_LE(machine.largest, machine.max / 2);
    });
  }
}

TEST_P(SizerTest, ComesDownWhenABottleneckAppearsAndGoesUpWhenItEnds) {
  on_each_machine(kSleeps, [&](ModelMachine& machine) {
    machine.run(15);
    machine.load = kSerial;
    machine.run(10.0 * cpus() + 20);  // The surplus tasks end one at a time.
    EXPECT_LE(machine.size(), 4 * cpus());
    machine.load = kSleeps;
    machine.run(30);
    EXPECT_EQ(machine.size(), machine.max);
  });
}

TEST_P(SizerTest, StopsBeforeItsTasksUseUpTheMemory) {
  for (const double seconds : {2.0, 1000.0}) {
    on_each_machine({.sleep = seconds, .memory = 0.1 / cpus()}, [&](ModelMachine& machine) {
      machine.run(40);
      EXPECT_GE(machine.size(), 6 * cpus());
      EXPECT_GE(machine.least_memory, 0.05);
    });
  }
}

TEST_P(SizerTest, GivesWayWhileOthersNeedTheMachine) {
  on_each_machine(kSleeps, [&](ModelMachine& machine) {
    machine.run(15);
    machine.others_memory = 0.95;
    machine.run(15);
    EXPECT_EQ(machine.size(), cpus());
    EXPECT_EQ(machine.sizer.reason(), Reason::kMemory);
    machine.others_memory = 0.1;
    machine.run(15);
    EXPECT_EQ(machine.size(), machine.max);
    machine.others_cpu = 1000;
    machine.run(15);
    EXPECT_LE(machine.size(), 2 * cpus());
  });
}

TEST_P(SizerTest, GrowsOnlyForTasksThatWaitForAWorker) {
  on_each_machine(kSleeps, [&](ModelMachine& machine) {
    machine.most_runnable = cpus();
    machine.run(15);
    EXPECT_EQ(machine.largest, cpus());
    machine.most_runnable = 5 * cpus();
    machine.run(15);
    EXPECT_EQ(machine.largest, 5 * cpus());
    machine.most_runnable = 0;
    machine.run(8);
    EXPECT_EQ(machine.size(), cpus());
    EXPECT_EQ(machine.sizer.reason(), Reason::kNoBacklog);
  });
}

TEST_P(SizerTest, ObeysNewBoundsAtOnce) {
  on_each_machine(kSleeps, [&](ModelMachine& machine) {
    machine.run(15);
    machine.max = cpus() + 1;
    machine.run(0.25);
    EXPECT_EQ(machine.sizer.target(), cpus() + 1);
    machine.core = machine.max = 7 * cpus();
    machine.run(0.25);
    EXPECT_EQ(machine.sizer.target(), 7 * cpus());
  });
}

INSTANTIATE_TEST_SUITE_P(Cores, SizerTest, ::testing::Values(2, 64),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace poold::engine
