// Its own program, because it replaces operator new and pthread_mutex_lock to count their uses.

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <malloc.h>

#include "eventually.h"
#include "pool/thread_pool.h"

namespace {
thread_local std::size_t allocations = 0;
thread_local std::size_t locks = 0;
}  // namespace

[[gnu::noinline]] void* operator new(std::size_t size) {
  ++allocations;
  return std::malloc(size);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

extern "C" int pthread_mutex_lock(pthread_mutex_t* mutex) {
  static const auto kReal =
      reinterpret_cast<int (*)(pthread_mutex_t*)>(dlsym(RTLD_NEXT, "pthread_mutex_lock"));
  ++locks;
  return kReal(mutex);
}

namespace poold {
namespace {

using testing::eventually;

std::size_t heap_in_use() {
  const auto heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

TEST(Footprint, SteadySubmissionNeitherLocksNorAllocates) {
  std::atomic<int> runs{0};
  ThreadPool pool({.core = 2, .max = 2, .queue = 1024});
  const auto submit_bursts = [&] {
    for (int burst = 0; burst < 200; ++burst) {
      runs = 0;
      for (int i = 0; i < 100; ++i) pool.execute([&runs] { ++runs; });
      ASSERT_TRUE(eventually([&] { return runs == 100; }));
    }
  };
  submit_bursts();
  ASSERT_GT(locks, 0);
  ASSERT_GT(allocations, 0);
  locks = allocations = 0;
  submit_bursts();
  EXPECT_EQ(locks, 0);
  EXPECT_EQ(allocations, 0);
}

TEST(Footprint, AnEmptyQueueIsSmallBeforeAndAfterABurst) {
  const std::size_t small = heap_in_use() + (512 << 10);
  ThreadPool pool({.queue = 100'000'000});
  std::promise<void> gate;
  pool.execute([opened = gate.get_future()] { opened.wait(); });
  EXPECT_LT(heap_in_use(), small);
  for (int i = 0; i < 100'000; ++i) pool.execute([] {});
  EXPECT_GT(heap_in_use(), small);
  gate.set_value();
  EXPECT_TRUE(eventually([&] { return heap_in_use() < small; }));
}

}  // namespace
}  // namespace poold
