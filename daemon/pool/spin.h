#pragma once

#include <cstddef>
#include <thread>

namespace poold::detail {

inline constexpr std::size_t kCacheLine = 64;

// Lets a little time pass, in the order of 20 ns a round, without touching memory.
inline void relax(int rounds) {
  for (int round = 0; round < rounds; ++round) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }
}

// Waits for another thread that is a few instructions from making `done` true. If that takes
// longer, the thread was preempted and needs this core.
template <class Condition>
void spin_until(Condition done) {
  constexpr int kLooksBeforeYielding = 32;
  for (int looks = 0; !done(); ++looks) {
    if (looks < kLooksBeforeYielding) {
      relax(1);
    } else {
      std::this_thread::yield();
    }
  }
}

}  // namespace poold::detail
