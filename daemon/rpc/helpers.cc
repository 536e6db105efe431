#include "rpc/helpers.h"

namespace poold::rpc {
namespace {

// Enough that a long scan or two do not hold up the submissions' look-ups.
constexpr std::size_t kHelpers = 4;
// Enough that a helper seldom waits for the loop.
constexpr std::size_t kMostStartedJobs = 4 * kHelpers;

}  // namespace

Helpers::Helpers(Loop& loop)
    : loop_(loop), threads_({.core = kHelpers, .max = kHelpers}, {.name = "helper", .spin = {}}) {
  threads_.prestart();
}

void Helpers::run(Job job) {
  waiting_.push_back(std::move(job));
  start_waiting();
}

void Helpers::start_waiting() {
  for (; started_ < kMostStartedJobs && !waiting_.empty(); ++started_) {
    Job job = std::move(waiting_.front());
    waiting_.pop_front();
    threads_.execute([this, job = std::move(job)]() mutable {
      job.work();
      loop_.post([this, done = std::move(job.done)] {
        --started_;
        start_waiting();
        done();
      });
    });
  }
}

}  // namespace poold::rpc
