#pragma once

#include <chrono>
#include <thread>

namespace poold::testing {

// Whether `holds` becomes true. The time limit only turns a hang into a failure.
template <class Condition>
bool eventually(Condition holds) {
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (!holds()) {
    if (std::chrono::steady_clock::now() > give_up) return false;
    std::this_thread::yield();
  }
  return true;
}

}  // namespace poold::testing
