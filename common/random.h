#pragma once

#include <cstdint>
#include <random>

namespace poold {

// Tells one run of a process from every other. Never zero.
inline std::uint64_t random_id() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>(1)(source);
}

}  // namespace poold
