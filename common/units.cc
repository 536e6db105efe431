#include "common/units.h"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>
#include <stdexcept>

namespace poold {
namespace {

struct Unit {
  std::string_view name;
  double scale;
};

constexpr Unit kTimeUnits[] = {{"ns", 1},   {"us", 1e3},   {"ms", 1e6},   {"s", 1e9},
                               {"m", 60e9}, {"h", 3600e9}, {"d", 86400e9}};

constexpr Unit kSizeUnits[] = {{"", 1},         {"b", 1},        {"kb", 1e3},     {"mb", 1e6},
                               {"gb", 1e9},     {"tb", 1e12},    {"kib", 0x1p10}, {"mib", 0x1p20},
                               {"gib", 0x1p30}, {"tib", 0x1p40}, {"k", 0x1p10},   {"m", 0x1p20},
                               {"g", 0x1p30},   {"t", 0x1p40}};

void skip_spaces(std::string_view& text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
}

// Takes one number and its unit off the front of `text`.
std::optional<double> take_quantity(std::string_view& text, std::span<const Unit> units) {
  skip_spaces(text);
  if (text.empty() || std::isdigit(static_cast<unsigned char>(text[0])) == 0) return std::nullopt;
  double number = 0;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  skip_spaces(text);
  std::string name;
  while (!text.empty() && std::isalpha(static_cast<unsigned char>(text[0])) != 0) {
    name += static_cast<char>(std::tolower(text[0]));
    text.remove_prefix(1);
  }
  skip_spaces(text);
  for (const Unit& unit : units) {
    if (unit.name == name) return number * unit.scale;
  }
  return std::nullopt;
}

}  // namespace

Duration parse_duration(std::string_view text) {
  if (text == "0") return {};
  double total = 0;
  std::string_view rest = text;
  do {
    const auto part = take_quantity(rest, kTimeUnits);
    if (!part) {
      throw std::invalid_argument(
          fmt::format("'{}' is not a duration; write it like 250ms, 10s, 1h30m or 7d", text));
    }
    total += *part;
  } while (!rest.empty());
  if (total > static_cast<double>(kLongestDuration.count())) {
    throw std::invalid_argument(fmt::format("'{}' is longer than 100 years", text));
  }
  return Duration(std::llround(total));
}

std::uint64_t parse_size(std::string_view text) {
  std::string_view rest = text;
  const auto bytes = take_quantity(rest, kSizeUnits);
  if (!bytes || !rest.empty() || *bytes > 0x1p62) {
    throw std::invalid_argument(
        fmt::format("'{}' is not a size; write it like 512KiB, 64MiB or 2GiB", text));
  }
  return static_cast<std::uint64_t>(std::llround(*bytes));
}

std::uint64_t parse_number(std::string_view text, std::uint64_t most) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc::invalid_argument || end != text.data() + text.size()) {
    throw std::invalid_argument(fmt::format("'{}' is not a whole number of 0 or more", text));
  }
  if (error != std::errc() || number > most) {
    throw std::invalid_argument(fmt::format("'{}' is more than {}", text, most));
  }
  return number;
}

bool parse_bool(std::string_view text) {
  const std::string word(text);
  if (strcasecmp(word.c_str(), "true") == 0) return true;
  if (strcasecmp(word.c_str(), "false") == 0) return false;
  throw std::invalid_argument(fmt::format("'{}' is not true or false", text));
}

std::string format_duration(Duration duration) {
  const auto ns = static_cast<double>(duration.count());
  if (ns <= 0) return "0s";
  if (ns < 999.5e3) return fmt::format("{:.3g}us", ns / 1e3);
  if (ns < 999.5e6) return fmt::format("{:.3g}ms", ns / 1e6);
  if (ns < 60e9) return fmt::format("{:.3g}s", ns / 1e9);

  const auto two_units = [](std::int64_t small, int per_large, char large_name, char small_name) {
    const std::string large = fmt::format("{}{}", small / per_large, large_name);
    return small % per_large == 0 ? large
                                  : fmt::format("{}{}{}", large, small % per_large, small_name);
  };
  const std::int64_t seconds = duration / std::chrono::seconds(1);
  if (seconds < 3600) return two_units(seconds, 60, 'm', 's');
  if (seconds < 86400) return two_units(seconds / 60, 60, 'h', 'm');
  return two_units(seconds / 3600, 24, 'd', 'h');
}

std::string format_size(std::uint64_t bytes) {
  static constexpr std::string_view kNames[] = {"B", "KiB", "MiB", "GiB", "TiB"};
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < std::size(kNames); ++unit) amount /= 1024;
  return fmt::format("{:g}{}", std::round(amount * 10) / 10, kNames[unit]);
}

}  // namespace poold
