// pool_bench poold|asio|tbb CAPACITY (PRODUCERS | busy | idle): prints tasks a second, or the
// median seconds from submission to start. PoolBench.java does the same work.

#include <tbb/global_control.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <asio/post.hpp>
#include <asio/thread_pool.hpp>
#include <cstdio>

#include "pool/thread_pool.h"

namespace {

using Clock = std::chrono::steady_clock;

constexpr int kWorkers = 2;
constexpr long kTasks = 4'000'000;

// A producer that finds the queue full yields and tries again. The two peers have no bound.
struct Poold {
  explicit Poold(std::size_t capacity)
      : pool({.core = kWorkers, .max = kWorkers, .queue = capacity}) {}
  void submit(auto task) {
    for (poold::Job job(task); pool.offer(job) != poold::Admission::kAccepted;)
      std::this_thread::yield();
  }
  poold::ThreadPool pool;
};

struct Asio {
  void submit(auto task) { asio::post(pool, task); }
  asio::thread_pool pool{kWorkers};
};

struct Tbb {
  void submit(auto task) { arena.enqueue(task); }
  tbb::global_control threads{tbb::global_control::max_allowed_parallelism, kWorkers + 1};
  tbb::task_arena arena{kWorkers, 0};
};

// One for each thread, so that counting the tasks does not make them contend.
struct alignas(64) Counter {
  std::atomic<long> tasks{0};
};
std::array<Counter, 16> counters;
std::atomic<std::size_t> counters_taken{0};

void count_task() {
  thread_local std::atomic<long>& own = counters[counters_taken++].tasks;
  own.store(own.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

long tasks_counted() {
  long sum = 0;
  for (const Counter& counter : counters) sum += counter.tasks;
  return sum;
}

double tasks_per_second(auto& pool, int producers) {
  const long goal = tasks_counted() + kTasks;
  const Clock::time_point start = Clock::now();
  std::vector<std::jthread> threads(producers);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (long i = 0; i < kTasks / producers; ++i) pool.submit([] { count_task(); });
    });
  }
  threads.clear();
  while (tasks_counted() < goal) std::this_thread::yield();
  return kTasks / std::chrono::duration<double>(Clock::now() - start).count();
}

double median_start(auto& pool, bool idle) {
  std::vector<Clock::duration> delays(idle ? 300 : 20'000);
  for (Clock::duration& delay : delays) {
    if (idle) std::this_thread::sleep_for(std::chrono::milliseconds(2));
    std::atomic<Clock::time_point> started{};
    const Clock::time_point submitted = Clock::now();
    pool.submit([&started] { started = Clock::now(); });
    while (started.load() == Clock::time_point()) std::this_thread::yield();
    delay = started.load() - submitted;
  }
  std::sort(delays.begin(), delays.end());
  return std::chrono::duration<double>(delays[delays.size() / 2]).count();
}

void measure(auto&& pool, const std::string& mode) {
  const auto once = [&] {
    return mode == "busy" || mode == "idle" ? median_start(pool, mode == "idle")
                                            : tasks_per_second(pool, std::stoi(mode));
  };
  once();
  std::printf("%g\n", once());
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv, argv + argc);
  if (words.at(1) == "poold") measure(Poold(std::stoul(words.at(2))), words.at(3));
  if (words.at(1) == "asio") measure(Asio(), words.at(3));
  if (words.at(1) == "tbb") measure(Tbb(), words.at(3));
} catch (const std::exception& error) {
  std::fprintf(stderr, "pool_bench: %s\n", error.what());
  return 1;
}
