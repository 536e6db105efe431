#include "keeper/background.h"

#include <pthread.h>

#include <asio/post.hpp>
#include <thread>

namespace poold::keeper {

void Background::run(std::function<void()> work, std::function<void()> done) {
  ++backlog_;
  Job job{std::move(work), std::move(done)};
  try {
    if (!has_thread_) std::thread([this] { serve(); }).detach();
    has_thread_ = true;
  } catch (const std::system_error&) {
    return execute(std::move(job));
  }
  const std::lock_guard lock(mutex_);
  jobs_.push_back(std::move(job));
  has_jobs_.notify_one();
}

void Background::serve() {
  pthread_setname_np(pthread_self(), name_);
  for (;;) {
    std::unique_lock lock(mutex_);
    has_jobs_.wait(lock, [this] { return !jobs_.empty(); });
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    execute(std::move(job));
  }
}

void Background::execute(Job job) {
  job.work();
  asio::post(io_, [this, job = std::move(job)] {
    --backlog_;
    job.done();
  });
}

}  // namespace poold::keeper
