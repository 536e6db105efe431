#pragma once

#include <deque>
#include <functional>

#include "pool/thread_pool.h"
#include "rpc/loop.h"

namespace poold::rpc {

// The threads that do for calls whatever may block. They run only a few jobs ahead of the loop, as
// each result can hold a megabyte until the loop takes it. For the loop's thread.
class Helpers {
 public:
  struct Job {
    std::function<void()> work;  // On a helper. It must not throw.
    std::function<void()> done;  // Then on the loop.
  };

  explicit Helpers(Loop& loop);

  void run(Job job);

 private:
  void start_waiting();

  Loop& loop_;
  ThreadPool threads_;
  std::deque<Job> waiting_;
  std::size_t started_ = 0;  // Those whose `done` has yet to run.
};

}  // namespace poold::rpc
