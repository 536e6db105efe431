#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

// Amounts of resources, for both programs.
namespace poold {

inline constexpr const char* kCpus = "cpus";
inline constexpr const char* kMemory = "mem";  // In bytes.
inline constexpr const char* kGpus = "gpus";

inline bool is_built_in_resource(std::string_view name) {
  return name == kCpus || name == kMemory || name == kGpus;
}

// That one machine's file can name. The built-in ones may be detected beside them.
inline constexpr std::size_t kMostNamedResources = 32;

// In thousandths, so that sums of fractions are exact.
using Amount = std::int64_t;
inline constexpr Amount kWhole = 1000;

using Amounts = std::map<std::string, Amount>;

// The most resources, and the most node labels, that one task can ask for.
inline constexpr std::size_t kMostNeeds = 16;

// Throws std::invalid_argument if the name or the amount is not valid.
Amount checked_amount(const std::string& resource, double value);
inline double to_number(Amount amount) { return static_cast<double>(amount) / kWhole; }

// Checks each entry of a map from the API.
template <class Map>
Amounts checked_amounts(const Map& values) {
  Amounts amounts;
  for (const auto& [name, value] : values) amounts[name] = checked_amount(name, value);
  return amounts;
}

// A size for memory, and otherwise a decimal number. The first throws like checked_amount().
double parse_amount(const std::string& resource, std::string_view text);
std::string format_amount(const std::string& resource, double value);

}  // namespace poold
