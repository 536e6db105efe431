#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>

namespace poold {

inline void require(bool holds) {
  if (!holds) std::abort();
}

template <class Refusal>
void unless_refused(auto parse) {
  try {
    parse();
  } catch (const Refusal&) {
  }
}

}  // namespace poold

// Gives the bytes to each parser. libFuzzer calls it by this name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);
