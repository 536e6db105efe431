#include "fleet/greeting.h"

#include "common/version.h"
#include "model/refusal.h"

namespace poold::fleet {
namespace {

constexpr int kMostNames = 4096;  // Of pools, of handlers, and of one resource's devices.
constexpr int kMostLabels = 64;
constexpr int kMostHeld = 200'000;
constexpr std::size_t kLongestText = 256;
constexpr std::uint32_t kMostSlots = 65536;
// The server keeps an offer for each of limits.max_nodes, and lists it whole.
constexpr std::size_t kLargestOffer = 256 << 10;

void require(bool condition, std::string_view fault) {
  if (!condition) model::refuse(v1::ERROR_REASON_INVALID_REQUEST, "the node's greeting {}", fault);
}

void require_at_most(int count, int most, std::string_view items) {
  require(count <= most, fmt::format("has {} {}, and the limit is {}", count, items, most));
}

void check_name(const std::string& name, std::string_view of_what) {
  if (is_valid_name(name)) return;
  require(false, fmt::format("has '{}' for {}, whose name is {}",
                             printable(name.substr(0, kLongestText)), of_what, kNameRule));
}

void check_text(const std::string& text, std::string_view what) {
  if (text.size() <= kLongestText && printable(text) == text) return;
  require(false, fmt::format("has {} with control characters, or of more than {} bytes", what,
                             kLongestText));
}

template <class Names>
void require_distinct(const Names& names, std::string_view items) {
  const std::set<std::string_view> distinct(names.begin(), names.end());
  require(std::ssize(distinct) == std::ssize(names), fmt::format("repeats one of its {}", items));
}

v1::Resource checked_resource(const v1::Resource& offered) {
  try {
    checked_amount(offered.name(), offered.total());
  } catch (const std::invalid_argument& error) {
    require(false, fmt::format("has a bad resource: {}", error.what()));
  }
  require_at_most(offered.devices_size(), kMostNames, "devices");
  for (const std::string& device : offered.devices()) check_text(device, "a device");
  require_distinct(offered.devices(), "devices");
  require(offered.devices().empty() || offered.total() == offered.devices_size(),
          "has a resource whose total is not the number of its devices");
  v1::Resource resource;
  resource.set_name(offered.name());
  resource.set_total(offered.total());
  *resource.mutable_devices() = offered.devices();
  return resource;
}

v1::Node checked_offer(const v1::Node& offered) {
  check_name(offered.name(), "the node");
  check_text(offered.version(), "a version");
  require(offered.slots() >= 1 && offered.slots() <= kMostSlots,
          fmt::format("must offer from 1 to {} slots", kMostSlots));
  require(!offered.pools().empty(), "names no pool");
  require_at_most(offered.pools_size(), kMostNames, "pools");
  require_at_most(offered.handlers_size(), kMostNames, "handlers");
  require_at_most(offered.labels_size(), kMostLabels, "labels");
  const auto built_in =
      std::ranges::count_if(offered.resources(), &is_built_in_resource, &v1::Resource::name);
  require_at_most(offered.resources_size() - static_cast<int>(built_in), kMostNamedResources,
                  "resources beside cpus, mem and gpus");
  for (const std::string& pool : offered.pools()) check_name(pool, "a pool");
  for (const std::string& handler : offered.handlers()) check_name(handler, "a handler");
  require_distinct(offered.pools(), "pools");
  require_distinct(offered.handlers(), "handlers");
  for (const auto& [key, value] : offered.labels()) {
    check_text(key, "a label");
    check_text(value, "a label");
  }

  v1::Node offer;
  offer.set_name(offered.name());
  offer.set_version(offered.version());
  offer.set_slots(offered.slots());
  *offer.mutable_pools() = offered.pools();
  *offer.mutable_handlers() = offered.handlers();
  *offer.mutable_labels() = offered.labels();
  std::vector<std::string_view> resource_names;
  for (const v1::Resource& resource : offered.resources()) {
    *offer.add_resources() = checked_resource(resource);
    resource_names.emplace_back(resource.name());
  }
  require_distinct(resource_names, "resources");
  require(offer.ByteSizeLong() <= kLargestOffer,
          fmt::format("has more than {} of pools, handlers, labels and devices",
                      format_size(kLargestOffer)));
  return offer;
}

}  // namespace

std::uint32_t agree_on_version(const wire::Greeting& greeting) {
  const std::uint32_t version = std::min(greeting.newest_version(), kNewestVersion);
  if (version >= std::max(greeting.oldest_version(), kOldestVersion)) return version;
  model::refuse(v1::ERROR_REASON_INVALID_REQUEST,
                "the node speaks versions {} to {} of the node protocol, and the server (poold {}) "
                "speaks {} to {}; upgrade the {}",
                greeting.oldest_version(), greeting.newest_version(), release_version(),
                kOldestVersion, kNewestVersion, version < kOldestVersion ? "node" : "server");
}

model::Greeting checked_greeting(const wire::Greeting& greeting) {
  require(greeting.keeper_id() != 0 && greeting.server_id() != 0, "lacks its processes' ids");
  require(greeting.kill_grace() >= 0 && greeting.kill_grace() <= kLongestDuration.count(),
          "has an impossible kill_grace");
  require_at_most(greeting.held_size(), kMostHeld, "attempts");
  model::Greeting checked{
      .offer = checked_offer(greeting.offer()),
      .facts = {greeting.keeper_id(), greeting.is_root(), greeting.limits_memory()},
      .server_id = greeting.server_id(),
      .kill_grace = Duration(greeting.kill_grace()),
      .can_roll = greeting.newest_version() >= kFirstVersionWithRolls};
  for (const wire::AttemptId& id : greeting.held()) checked.held.insert(id_of(id));
  return checked;
}

}  // namespace poold::fleet
