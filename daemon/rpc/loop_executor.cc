#include "rpc/loop_executor.h"

namespace poold::rpc {
namespace {

constexpr PoolConfig kOutputThreads{
    .core = 4, .max = 4, .keep_alive = std::chrono::seconds(10), .allow_core_timeout = true};
constexpr Duration kPauseWithoutThread = std::chrono::seconds(1);

}  // namespace

LoopExecutor::LoopExecutor(Loop& loop)
    : loop_(loop), threads_(kOutputThreads, {.name = "output", .spin = {}}) {}

void LoopExecutor::post(Action action) { loop_.post(std::move(action)); }

void LoopExecutor::after(Duration delay, Action action) {
  loop_.after(std::chrono::ceil<std::chrono::milliseconds>(delay), std::move(action));
}

void LoopExecutor::offload(Action work, Action done) {
  try {
    threads_.execute([this, work, done]() mutable {
      work();
      loop_.post(std::move(done));
    });
  } catch (const std::exception&) {  // No thread can be made just now.
    after(kPauseWithoutThread, [this, work, done] { offload(work, done); });
  }
}

}  // namespace poold::rpc
