#include "api/resources.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "common/text.h"
#include "common/units.h"

namespace poold {
namespace {

constexpr double kMostMemory = std::uint64_t{1} << 48;
constexpr double kMostOfAnythingElse = 1e9;
constexpr std::size_t kLongestResourceName = 32;

// It becomes part of a variable's name.
void check_resource_name(const std::string& name) {
  const auto is_allowed = [](char c) {
    return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '_';
  };
  if (!name.empty() && name.size() <= kLongestResourceName && absl::ascii_islower(name[0]) &&
      std::ranges::all_of(name, is_allowed)) {
    return;
  }
  throw std::invalid_argument(
      fmt::format("'{}' cannot name a resource; use up to {} small letters, digits and '_'",
                  printable(name.substr(0, 2 * kLongestResourceName)), kLongestResourceName));
}

}  // namespace

Amount checked_amount(const std::string& resource, double value) {
  check_resource_name(resource);
  const double most = resource == kMemory ? kMostMemory : kMostOfAnythingElse;
  if (value == 0 || (value >= to_number(1) && value <= most)) return std::llround(value * kWhole);
  throw std::invalid_argument(
      fmt::format("the amount of {} must be 0, or from 0.001 to {}, and is {}", resource,
                  format_amount(resource, most), value));
}

double parse_amount(const std::string& resource, std::string_view text) {
  double value = 0;
  if (resource == kMemory) {
    value = static_cast<double>(parse_size(text));
  } else if (!absl::SimpleAtod(std::string(text), &value)) {
    throw std::invalid_argument(
        fmt::format("'{}' is not an amount; write one like 2 or 0.5", printable(text)));
  }
  checked_amount(resource, value);
  return value;
}

std::string format_amount(const std::string& resource, double value) {
  return resource == kMemory ? format_size(static_cast<std::uint64_t>(value))
                             : fmt::format("{}", value);
}

}  // namespace poold
