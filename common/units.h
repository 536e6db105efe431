#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace poold {

using Duration = std::chrono::nanoseconds;

// Far beyond any use, and far enough from overflow that deadlines need no care.
inline constexpr Duration kLongestDuration = std::chrono::days(36500);

// "250ms", "1.5s", "1h30m", "7d" and "64MiB", "1GB", "512", in any letter case. Both throw
// std::invalid_argument with a message that shows the right form.
Duration parse_duration(std::string_view text);
std::uint64_t parse_size(std::string_view text);

// Decimal digits alone, and "true" or "false". They throw likewise.
std::uint64_t parse_number(std::string_view text, std::uint64_t most = UINT64_MAX);
inline std::uint32_t parse_count(std::string_view text) {
  return static_cast<std::uint32_t>(parse_number(text, UINT32_MAX));
}
bool parse_bool(std::string_view text);

// Rounded for people to read.
std::string format_duration(Duration duration);
std::string format_size(std::uint64_t bytes);

}  // namespace poold
