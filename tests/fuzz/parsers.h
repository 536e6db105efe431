#pragma once

#include <cstddef>
#include <cstdint>

// Gives the bytes to each parser. libFuzzer calls it by this name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);
