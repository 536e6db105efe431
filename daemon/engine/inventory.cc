#include "engine/inventory.h"

#include <algorithm>
#include <numeric>

namespace poold::engine {
namespace {

// A fraction comes from one device, and anything more from whole ones.
std::size_t devices_for(Amount amount) { return (amount + kWhole - 1) / kWhole; }
Amount part_of_each_device(Amount amount) { return std::min(amount, kWhole); }

}  // namespace

std::optional<ResourceId> ResourceNames::find(const std::string& name) const {
  const auto found = std::ranges::find(names_, name);
  return found != names_.end() ? std::optional(found - names_.begin()) : std::nullopt;
}

std::optional<ResourceId> ResourceNames::add(const std::string& name) {
  if (!find(name) && size() < kMost) names_.push_back(name);
  return find(name);
}

Inventory::Inventory(const v1::Node& offer, ResourceNames& names) {
  for (const v1::Resource& resource : offer.resources()) {
    const std::optional<ResourceId> id = names.add(resource.name());
    if (!id) continue;
    stocks_.resize(std::max(stocks_.size(), *id + 2));
    const auto& devices = resource.devices();
    stocks_[*id] = {resource.name(),
                    total_.size(),
                    std::max<std::size_t>(devices.size(), 1),
                    {devices.begin(), devices.end()}};
    total_.insert(total_.end(), stocks_[*id].count,
                  devices.empty() ? checked_amount(resource.name(), resource.total()) : kWhole);
  }
  free_ = total_;
  latest_users_.resize(total_.size());
}

Amount Inventory::sum(ResourceId resource, const Levels& levels) const {
  const auto* first = levels.data() + stock(resource).first;
  return std::accumulate(first, first + stock(resource).count, Amount{0});
}

bool Inventory::has_devices_for(Amount amount, std::span<const Amount> devices) {
  const auto has_part = [&](Amount level) { return level >= part_of_each_device(amount); };
  return (amount < kWhole || amount % kWhole == 0) &&
         std::cmp_greater_equal(std::ranges::count_if(devices, has_part), devices_for(amount));
}

ResourceSet Inventory::lacking(const Needs& needs, const Levels& levels) const {
  ResourceSet lacks = 0;
  for (const auto [resource, amount] : needs) {
    const Stock& its = stock(resource);
    const std::span own(levels.data() + its.first, its.count);
    const bool is_met =
        its.devices.empty() ? !own.empty() && own.front() >= amount : has_devices_for(amount, own);
    if (!is_met) lacks |= set_of(resource);
  }
  return lacks;
}

ResourceSet Inventory::exhausted(const Needs& needs, const Levels& levels) const {
  Needs least = needs;
  for (Need& need : least) need.amount = 1;
  return lacking(least, levels);
}

// Of devices, it takes those that are nearest to being free.
double Inventory::set_aside(const Needs& needs, Levels& levels) const {
  double shortfall = 0;
  for (const auto [resource, amount] : needs) {
    const Stock& its = stock(resource);
    Amount missing = amount;
    const auto take_from = [&](Amount& level, Amount wanted) {
      const Amount taken = std::clamp<Amount>(level, 0, wanted);
      level -= taken;
      missing -= taken;
    };
    const std::span own(levels.data() + its.first, its.count);
    if (!its.devices.empty()) {
      for (std::size_t left = std::min(devices_for(amount), own.size()); left > 0; --left) {
        take_from(*std::ranges::max_element(own), part_of_each_device(amount));
      }
    } else if (!own.empty()) {
      take_from(own.front(), amount);
    }
    shortfall += static_cast<double>(missing) / static_cast<double>(amount);
  }
  return shortfall;
}

model::Grants Inventory::choose(const Needs& needs, const Levels& levels, std::size_t user) const {
  // Prefers the device that the warm worker is on, and then the fullest, to leave others whole.
  const auto reluctance = [&](std::size_t level) {
    const std::size_t latest = latest_users_[level];
    return std::tuple(user == 0 || latest != user, levels[level], latest != 0, level);
  };
  model::Grants grants;
  grants.reserve(needs.size());
  for (const auto [resource, amount] : needs) {
    const Stock& its = stock(resource);
    model::Grant& grant = grants.emplace_back(model::Grant{its.name, amount});
    if (its.devices.empty()) continue;
    absl::InlinedVector<std::size_t, 8> chosen;
    for (std::size_t level = its.first; level < its.first + its.count; ++level) {
      if (levels[level] >= part_of_each_device(amount)) chosen.push_back(level);
    }
    std::ranges::sort(chosen, {}, reluctance);
    chosen.resize(devices_for(amount));
    std::ranges::sort(chosen);
    for (const std::size_t level : chosen) grant.devices.push_back(its.devices[level - its.first]);
  }
  return grants;
}

template <class Visit>
void Inventory::for_each_level(const model::Grants& grants, Visit visit) const {
  for (const model::Grant& grant : grants) {
    const auto its = std::ranges::find(stocks_, grant.resource, &Stock::name);
    if (its == stocks_.end()) continue;
    if (its->devices.empty()) visit(its->first, grant.amount);
    for (const std::string& device : grant.devices) {
      const auto found = std::ranges::find(its->devices, device);
      if (found == its->devices.end()) continue;
      visit(its->first + (found - its->devices.begin()), part_of_each_device(grant.amount));
    }
  }
}

bool Inventory::covers(const model::Grants& grants) const {
  std::size_t missing = 0;
  for (const model::Grant& grant : grants) {
    const auto its = std::ranges::find(stocks_, grant.resource, &Stock::name);
    if (its == stocks_.end() || its->devices.empty() != grant.devices.empty()) return false;
    missing += std::max<std::size_t>(grant.devices.size(), 1);
  }
  for_each_level(grants, [&](std::size_t level, Amount) { missing -= free_[level] >= 0; });
  return missing == 0;
}

void Inventory::take(const model::Grants& grants, std::size_t user) {
  for_each_level(grants, [&](std::size_t level, Amount amount) {
    free_[level] -= amount;
    latest_users_[level] = user;
  });
}

void Inventory::give_back(const model::Grants& grants, Levels& levels) const {
  for_each_level(grants, [&](std::size_t level, Amount amount) { levels[level] += amount; });
}

}  // namespace poold::engine
