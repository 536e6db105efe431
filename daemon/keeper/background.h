#pragma once

#include <asio/io_context.hpp>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

namespace poold::keeper {

// A thread for one kind of work that can block, started when there first is some. Call it from the
// keeper's thread. It must live as long as the process.
class Background {
 public:
  Background(asio::io_context& io, const char* name) : io_(io), name_(name) {}

  // Runs `work` after all earlier work, and then `done` on the keeper's thread, where both are
  // destroyed. If no thread can be had, the work is done here and now.
  void run(
      std::function<void()> work, std::function<void()> done = [] {});

  // Jobs whose `done` has yet to run.
  std::size_t backlog() const { return backlog_; }

 private:
  struct Job {
    std::function<void()> work;
    std::function<void()> done;
  };

  void serve();
  void execute(Job job);

  asio::io_context& io_;
  const char* const name_;
  std::size_t backlog_ = 0;
  bool has_thread_ = false;

  std::mutex mutex_;
  std::condition_variable has_jobs_;
  std::deque<Job> jobs_;  // Under mutex_.
};

}  // namespace poold::keeper
