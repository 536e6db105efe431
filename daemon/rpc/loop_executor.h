#pragma once

#include "fleet/executor.h"
#include "pool/thread_pool.h"
#include "rpc/loop.h"

namespace poold::rpc {

// The loop, and threads for copying output between machines. They exist only while there is some to
// copy, and are apart from the helpers so that their syncs hold up no call.
class LoopExecutor final : public fleet::Executor {
 public:
  explicit LoopExecutor(Loop& loop);

  void post(Action action) override;
  void after(Duration delay, Action action) override;
  void offload(Action work, Action done) override;

 private:
  Loop& loop_;
  ThreadPool threads_;
};

}  // namespace poold::rpc
