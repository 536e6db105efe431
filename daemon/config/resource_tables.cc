#include "config/resource_tables.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

#include "common/text.h"

namespace poold::config {
namespace {

constexpr std::size_t kMostDevices = 256;
constexpr std::size_t kLongestDeviceId = 128;

Amount amount_of(const std::string& resource, const toml::node& node) {
  if (const auto* fraction = node.as_floating_point(); fraction != nullptr && resource != kMemory) {
    return checked_amount(resource, fraction->get());
  }
  if (!node.is_string() && !node.is_integer()) {
    throw std::invalid_argument(resource == kMemory ? R"(expected a size, like "64GiB")"
                                                    : "expected a number");
  }
  return checked_amount(resource, parse_amount(resource, text_of(node)));
}

// Tasks get them in a variable, joined by commas.
void check_device_ids(const std::vector<std::string>& ids) {
  const auto is_forbidden = [](char c) { return c == ',' || absl::ascii_iscntrl(c); };
  for (const std::string& id : ids) {
    if (id.empty() || id.size() > kLongestDeviceId || std::ranges::any_of(id, is_forbidden)) {
      throw std::invalid_argument(fmt::format(
          "'{}' cannot name a device; use 1 to {} bytes, with no comma or control character",
          printable(as_message(id)), kLongestDeviceId));
    }
    if (std::ranges::count(ids, id) > 1) {
      throw std::invalid_argument(fmt::format("the device '{}' is listed twice", printable(id)));
    }
  }
}

Supply supply_of(const std::string& resource, const toml::node& node) {
  const bool is_list = node.is_array() && resource != kCpus && resource != kMemory;
  Supply supply;
  if (is_list) supply.devices = list_of(node);
  supply.amount = is_list ? checked_amount(resource, static_cast<double>(supply.devices.size()))
                          : amount_of(resource, node);
  if (!is_list && resource != kGpus) return supply;
  if (supply.amount % kWhole != 0) {
    throw std::invalid_argument("expected a whole number, or a list of devices");
  }
  if (to_number(supply.amount) > kMostDevices) {
    throw std::invalid_argument(fmt::format("a resource has at most {} devices", kMostDevices));
  }
  check_device_ids(supply.devices);
  return supply;
}

template <class Value>
std::map<std::string, Value> read_resources(TomlReader& reader, const toml::node& table,
                                            std::size_t most,
                                            Value (*read)(const std::string&, const toml::node&)) {
  std::map<std::string, Value> values;
  reader.read_entries(table, [&](const std::string& key, const toml::node& node) {
    const std::string resource = absl::AsciiStrToLower(key);
    if (!values.emplace(resource, read(resource, node)).second) {
      throw std::invalid_argument("the resource is given twice");
    }
  });
  if (values.size() > most) {
    throw std::invalid_argument(fmt::format("there can be at most {} resources here", most));
  }
  return values;
}

}  // namespace

ValueReader into_supplies(TomlReader& reader, NodeSettings& node) {
  return [&](const toml::node& table) {
    node.resources = read_resources(reader, table, kMostNamedResources, &supply_of);
    node.are_gpus_declared = node.resources.contains(kGpus);
  };
}

Amounts read_needs(TomlReader& reader, const toml::node& table) {
  return read_resources(reader, table, kMostNeeds, &amount_of);
}

}  // namespace poold::config
