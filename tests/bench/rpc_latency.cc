#include "rpc_latency.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <numeric>
#include <random>
#include <thread>

namespace bench {
namespace {

constexpr int kCalls = 300;

// Seconds on CLOCK_MONOTONIC, which Python's time.monotonic reads too.
double now() { return std::chrono::duration<double>(Clock::now().time_since_epoch()).count(); }

void print_percentile(std::size_t percent, std::vector<double> seconds) {
  std::sort(seconds.begin(), seconds.end());
  std::printf("%g\n", seconds[(seconds.size() - 1) * percent / 100]);
}

void print_median(const std::function<void()>& one_call) {
  std::vector<double> seconds(kCalls);
  for (double& time : seconds) time = seconds_for(one_call);
  print_percentile(50, seconds);
}

// One request of `probe`. Its answer comes in `stats` or in `submitted`.
struct Sample {
  double sent = now();
  double answered = 0;
  grpc::ClientContext context;
  grpc::Status status;
  v1::GetStatsResponse stats;
  v1::SubmitTaskResponse submitted;
};

void print_sample(const Sample& sample) {
  require(sample.status.ok(), sample.status.error_message());
  const auto& pools = sample.stats.pools();
  const auto pool = std::find_if(pools.begin(), pools.end(),
                                 [](const v1::Pool& each) { return each.name() == "default"; });
  if (pool != pools.end()) {
    std::printf("stats %f %f %lu\n", sample.sent, sample.answered,
                pool->stats().stored().succeeded_count());
  } else {
    require(sample.submitted.task().pool() == "other", "a wrong answer");
    std::printf("submit %f %f 0\n", sample.sent, sample.answered);
  }
}

}  // namespace

void time_requests(const Channel& channel, long tasks) {
  Tasks stub(channel);
  Pools pools(channel);
  std::minstd_rand random(std::random_device{}());
  print_median([&] {
    v1::SubmitTaskRequest request;
    *request.mutable_spec() = small_command(0);
    request.mutable_spec()->set_request_id(std::to_string(Clock::now().time_since_epoch().count()));
    call(stub, &Tasks::SubmitTask, request);
  });
  print_median([&] {
    v1::GetTaskRequest request;
    request.set_id(1 + random() % tasks);
    call(stub, &Tasks::GetTask, request);
  });
  print_median([&] { call(pools, &Pools::GetStats, {}); });
  print_median(
      [&] { require(call(stub, &Tasks::ListTasks, {}).tasks_size() == 100, "a short page"); });
}

void time_starts(const Channel& channel, long calls) {
  Tasks stub(channel);
  v1::SubmitTaskRequest request;
  *request.mutable_spec() = echo_call();
  request.mutable_spec()->mutable_call()->set_handler("clock");
  request.set_wait_for_result(true);
  std::vector<double> seconds(calls);
  for (double& time : seconds) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    const double sent = now();
    const v1::Task task = call(stub, &Tasks::SubmitTask, request).task();
    require(task.state() == v1::TASK_STATE_SUCCEEDED, "a call failed");
    time = std::stod(task.result()) - sent;
  }
  print_percentile(50, seconds);
}

void time_one_cancel(const Channel& channel, long tasks) {
  Tasks stub(channel);
  std::vector<std::uint64_t> queued(tasks);
  std::iota(queued.begin(), queued.end(), 1);
  std::minstd_rand random(std::random_device{}());
  v1::SubmitTaskRequest replacement;
  *replacement.mutable_spec() = small_command(0);
  std::vector<double> seconds(kCalls);
  for (double& time : seconds) {
    std::uint64_t& id = queued[random() % queued.size()];
    v1::CancelTasksRequest request;
    request.add_ids(id);
    time = seconds_for([&] {
      require(call(stub, &Tasks::CancelTasks, request).cancelled_task_ids_size() == 1,
              "a task was not cancelled");
    });
    id = call(stub, &Tasks::SubmitTask, replacement).task().id();
  }
  print_percentile(50, seconds);
}

void time_cancel_of_all(const Channel& channel, long tasks) {
  Tasks stub(channel);
  v1::CancelTasksRequest request;
  request.mutable_filter()->set_pool("default");
  const double start = now();
  const long cancelled = call(stub, &Tasks::CancelTasks, request).cancelled_task_ids_size();
  std::printf("%f %f\n", start, now());
  require(cancelled == tasks, std::to_string(cancelled) + " tasks were cancelled");
}

void time_shutdown_now(const Channel& channel, long rounds) {
  Pools pools(channel);
  v1::CreatePoolRequest revive;
  revive.set_pool("default");
  std::vector<double> seconds(rounds);
  for (double& time : seconds) {
    for (v1::Pool pool; pool.stats().queued_count() <= pool.config().queue() * 9 / 10;) {
      pool = call(pools, &Pools::GetStats, {}).pools(0);
    }
    time = seconds_for([&] { call(pools, &Pools::ShutdownNow, {}); });
    call(pools, &Pools::AwaitTermination, {});
    call(pools, &Pools::CreatePool, revive);
  }
  print_percentile(99, seconds);
}

void probe(const Channel& channel, long interval_ms) {
  Tasks tasks(channel);
  Pools pools(channel);
  v1::SubmitTaskRequest submission;
  *submission.mutable_spec() = echo_call();
  submission.mutable_spec()->set_pool("other");
  call(pools, &Pools::GetStats, {});
  call(tasks, &Tasks::SubmitTask, submission);
  std::puts("ready");
  std::fflush(stdout);

  grpc::CompletionQueue answers;
  std::deque<Sample> samples;  // Only this thread adds to it, which moves no element.
  std::jthread receiver([&] {
    void* tag = nullptr;
    for (bool ok = false; answers.Next(&tag, &ok);) static_cast<Sample*>(tag)->answered = now();
  });
  std::atomic<bool> has_input_ended = false;
  const std::jthread input([&] {
    while (std::getchar() != EOF) {
    }
    has_input_ended = true;
  });
  Clock::time_point due = Clock::now();
  const auto next_sample = [&]() -> Sample& {
    std::this_thread::sleep_until(due += std::chrono::microseconds(interval_ms * 1000 / 2));
    return samples.emplace_back();
  };
  while (!has_input_ended) {
    Sample& stats = next_sample();
    pools.AsyncGetStats(&stats.context, {}, &answers)->Finish(&stats.stats, &stats.status, &stats);
    Sample& submit = next_sample();
    tasks.AsyncSubmitTask(&submit.context, submission, &answers)
        ->Finish(&submit.submitted, &submit.status, &submit);
  }
  answers.Shutdown();
  receiver.join();
  for (const Sample& sample : samples) print_sample(sample);
}

}  // namespace bench
